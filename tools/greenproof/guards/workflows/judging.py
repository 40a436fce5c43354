"""What stops one question about the workflows leaves the others to be asked."""

import contextlib
from collections.abc import Iterator

from greenproof.core.finding import Judgement, Place, Problem, Unjudged
from greenproof.formats.actions.symbolic.solver import SearchLimit


@contextlib.contextmanager
def judging(judgement: Judgement, place: Place) -> Iterator[None]:
    try:
        yield
    except Unjudged as error:
        judgement.problems.append(error.problem)
    except SearchLimit:
        fix = "simplify the conditions, or say what its script `accepts` in a `[[workflows.assume]]` table"
        judgement.problems.append(Problem("the search reached its limit with no answer", place, fix))
