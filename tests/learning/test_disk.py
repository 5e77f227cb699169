import pytest
from PIL import Image

from commands import metrics
from launch import train

SHORT = "--method disk --env GatedPoint-v0 --skills 3 --skills-per-world 2 --steps-per-skill 1500 --batch-size 64"
FASTER = "--lr-actor 3e-3 --lr-critic 3e-3 --lr-alpha 1e-2 --video false --device cpu"


@pytest.mark.parametrize("diversity", [1, 0])
def test_skills_spread_out_and_use_the_open_gate_only_for_the_diversity_reward(tmp_path, alone, diversity):
    train.main(alone, [*SHORT.split(), *FASTER.split(), f"--diversity-weight={diversity}", f"--run-dir={tmp_path}"])
    final = metrics(tmp_path)[-1]
    assert (final["Test/skill_separation"] > 15 and final["Skill2/end_x"] > 12) == bool(diversity)
    assert len(Image.open(tmp_path / "pictures" / "paths.png").convert("RGB").getcolors(10**6)) > 50
