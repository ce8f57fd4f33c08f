"""Repeated maps over one large value, which a cluster then serialises only once."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, Generic, TypeVar

from promdif.estimators.types import Mapper

Value = TypeVar("Value")
Job = TypeVar("Job")
Output = TypeVar("Output")


class SharedValue(Generic[Value]):
    """A `value` bound to the `mapper` that runs jobs on it."""

    def __init__(self, value: Value, mapper: Mapper = map) -> None:
        self.value, self.mapper = value, mapper
        self._apply_job = partial(_apply_job, value)

    def map(
        self, function: Callable[[Value, Job], Output], jobs: Iterable[Job]
    ) -> Iterable[Output]:
        """`function(value, job)` for each of `jobs`, in order."""
        return self.mapper(self._apply_job, [(function, job) for job in jobs])

    def sum_results(
        self, function: Callable[[Value, Job], tuple[Any, ...]], jobs: Iterable[Job]
    ) -> list[Any]:
        """The element-wise sum of the jobs' tuples, in job order so that it is reproducible."""
        outputs = iter(self.map(function, jobs))
        totals = list(next(outputs))
        for output in outputs:
            totals = [total + part for total, part in zip(totals, output, strict=True)]
        return totals


def _apply_job(value: Value, call: tuple[Callable[[Value, Job], Output], Job]) -> Output:
    return call[0](value, call[1])
