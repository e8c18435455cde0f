from hetmix._utils.checks import has_open_seed
from hetmix.encode import TargetEncoder


def test_a_seed_that_is_set_later_is_seen():
    encoder = TargetEncoder()
    assert has_open_seed(encoder)
    assert not has_open_seed(encoder.set_params(random_state=7))
