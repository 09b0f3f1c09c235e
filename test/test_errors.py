import pickle

from pointscene_core.cli.wording import in_flags
from pointscene_core.errors import InputError, Setting


def test_each_interface_words_a_setting_and_leaves_other_text_alone():
    cause = InputError("lower ", Setting("min_score"))
    error = pickle.loads(pickle.dumps(InputError("`a` --b.ply: ", cause)))  # as from a worker process
    assert str(error) == "`a` --b.ply: lower `min_score`"
    assert in_flags(error) == "`a` --b.ply: lower --min-score"
