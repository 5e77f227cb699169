import pytest
import torch

from rl_modules.accel import tape


def test_a_repeat_follows_its_inputs_through_views_gradients_and_changes_in_place():
    weight, x, found = torch.randn(3, 3, requires_grad=True), torch.randn(5, 4), {}

    def work():
        y = torch.cat([x[:, 1:] @ weight, -x[:, :1]], 1).tanh_() * 0.3
        found["loss"] = loss = y.minimum(x).unsqueeze_(0).square().mean() / 7
        (found["slope"],) = torch.autograd.grad(loss, weight)

    repeat = tape.record(work)
    recorded = dict(found)
    x.normal_()
    repeat()
    work()
    torch.testing.assert_close(recorded, found, rtol=0, atol=0)


@pytest.mark.parametrize("read", [lambda x: x.sum().item(), lambda x: x[x > 0]])
def test_work_whose_course_could_depend_on_values_is_refused(read):
    with pytest.raises(RuntimeError, match="lets the host see"):
        tape.record(lambda: read(torch.ones(2)))
