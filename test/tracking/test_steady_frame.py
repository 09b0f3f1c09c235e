import pytest

from pointscene_core.errors import NoRoomError
from pointscene_core.options import Robot
from pointscene_core.prepare.surface import finite_surface
from pointscene_core.tracking import steady_frame
from rearranged import furnished


def test_a_refused_map_is_judged_again_once_it_has_grown_a_little(monkeypatch):
    frame, judged = steady_frame.SteadyFrame(), []

    def refuse(*_):
        judged.append(True)
        raise NoRoomError("misled")

    monkeypatch.setattr(steady_frame, "settle", refuse)
    for length, verdicts in ((6.5, 1), (6.5, 1), (7.0, 2)):
        with pytest.raises(NoRoomError, match="misled"):
            frame.level(finite_surface(furnished(length=length), None, None, "m"), "z", Robot(), dict)
        assert len(judged) == verdicts
