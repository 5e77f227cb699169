PYTHON ?= python3
VENV ?= .venv
NP ?= 8
ARGS ?=
EXTRAS ?=

BIN := $(abspath $(VENV))/bin
# The machine's own MPI where there is one, otherwise the MPICH wheel.
MPI_EXTRA := $(if $(shell command -v mpirun),,mpich)
# It needs labmaze, which has no wheel from Python 3.13 on.
OGBENCH = $(shell $(PYTHON) -c 'import sys; print("ogbench" * (sys.version_info < (3, 13)))')
comma := ,
# Compat mode puts this folder on sys.path, so that a data folder named offline_data elsewhere cannot hide the package.
install_with = "$(BIN)/pip" install -c constraints.txt --config-settings editable_mode=compat \
	-e ".$(if $(strip $(1)),[$(subst $() ,$(comma),$(strip $(1)))])"
# Open MPI 4 and 5 refuse more ranks than cores unless told. MPICH ignores these.
OVERSUBSCRIBE := OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
RUN := PATH="$(BIN):$$PATH" $(OVERSUBSCRIBE) OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1

.PHONY: train install test test-all pytest lint results tables gpu-check
train: $(VENV)/.installed
	$(RUN) mpirun -np $(NP) python -m launch.train $(ARGS)

install: $(VENV)/.installed
	$(if $(EXTRAS),$(call install_with,$(EXTRAS)))

# Side by side, since mypy leaves a core idle.
test test-all: $(VENV)/.installed-dev
	$(MAKE) --no-print-directory -j2 lint pytest $(if $(filter test-all,$@),MARKS='-m ""')

pytest: $(VENV)/.installed-dev
	$(RUN) pytest -n 2 --dist loadfile --no-loadscope-reorder $(MARKS) $(ARGS)

lint: $(VENV)/.installed-dev
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy
	$(RUN) lint-imports

# Runs what docs/results/results.csv lacks of the experiments NAME, or with AGAIN=1 all of them anew.
results: $(VENV)/.installed-dev
	$(RUN) python docs/results/run.py $(if $(AGAIN),--again) $(foreach name,$(or $(NAME),*),'$(name)')

tables: $(VENV)/.installed
	$(RUN) python docs/results/tables.py

# In the active environment, whose torch fits the card. It installs nothing, since a GPU node is often offline.
gpu-check:
	$(PYTHON) -c 'import sys, torch; sys.exit(0 if torch.cuda.is_available() else "error: torch sees no GPU.")'
	$(OVERSUBSCRIBE) $(PYTHON) -m pytest tests/gpu -m "" -k "not stand-in"
	$(OVERSUBSCRIBE) PYTHONPATH="$(CURDIR):$$PYTHONPATH" $(PYTHON) docs/results/gpu.py

$(VENV)/.installed: setup.py constraints.txt
	$(PYTHON) -m venv "$(VENV)"
	echo 'export $(OVERSUBSCRIBE)' >> "$(BIN)/activate"
	$(call install_with,$(MPI_EXTRA))
	touch $@

$(VENV)/.installed-dev: $(VENV)/.installed
	$(call install_with,dev bench lerobot metaworld minari mp4 $(OGBENCH) onnx panda tensorboard tune)
	touch $@
