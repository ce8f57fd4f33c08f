"""A covariate: its column, and how its values become numbers or levels."""

from itertools import pairwise
from typing import Literal, Self

from pydantic import Field, FiniteFloat, model_validator

from promdif.schemas.section import Labelled, Section, Text, Texts, require_among
from promdif.schemas.study.scale import require_disjoint_codes


class Covariate(Section):
    """Something about people that might change what an item means to them."""

    column: Text | None = Field(None, description="The covariate's own name if left out.")
    type: Literal["numeric", "nominal", "ordered"] | None = Field(
        None, description="Follows from the other keys if left out."
    )
    levels: Labelled | None = Field(
        None, description="Values, or code: name. The first is the reference; names may repeat."
    )
    reference: Text | None = Field(None, description="The reference level, if not the first.")
    cuts: tuple[FiniteFloat, ...] = Field((), description="Where a number's bands begin.")
    range: tuple[FiniteFloat, FiniteFloat] | None = Field(
        None, description="The lowest and highest possible number."
    )
    age_from: tuple[Text, Text] | None = Field(
        None, description="Two date columns, birth first; gives the age in completed years."
    )
    missing: Texts = Field((), description="Codes or labels that mean not known.")
    blank: Text | None = Field(None, description="The value that an empty cell stands for.")
    missing_as: Text | None = Field(None, description="Keeps missing values, as this level.")
    pool_below: float = Field(
        0, ge=0, description="Levels with fewer people (or, below 1, a lower share) become `other`."
    )

    @property
    def read_as_number(self) -> bool:
        return self.type == "numeric" or bool(self.cuts or self.range or self.age_from)

    @property
    def is_numeric(self) -> bool:
        return self.read_as_number and not self.cuts

    @property
    def is_ordered(self) -> bool:
        return self.type == "ordered" or (self.type is None and bool(self.cuts))

    @property
    def level_names(self) -> tuple[str, ...]:
        """The declared levels in order; none if the data are to supply them."""
        if not self.cuts:
            return tuple(dict.fromkeys((self.levels or {}).values()))
        cuts = [f"{cut:.12g}" for cut in self.cuts]
        between = [f"{low} to below {high}" for low, high in pairwise(cuts)]
        return (f"below {cuts[0]}", *between, f"{cuts[-1]} and over")

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        if self.levels is not None and self.read_as_number:
            raise ValueError("`levels` cannot go with `cuts`, `range`, `age_from` or type numeric")
        if self.is_numeric and (self.type or "numeric") != "numeric":
            raise ValueError(f"type {self.type} needs `levels` or `cuts` here")
        if self.is_numeric and (self.missing_as or self.pool_below or self.reference):
            raise ValueError("`missing_as`, `pool_below` and `reference` need `levels` or `cuts`")
        if self.is_ordered and (self.pool_below or self.reference):
            raise ValueError("`pool_below` and `reference` would break the order; set type nominal")
        if self.age_from and self.column:
            raise ValueError("expected either `column` or `age_from`")
        for key, numbers in (("cuts", self.cuts), ("range", self.range or ())):
            if any(low >= high for low, high in pairwise(numbers)):
                raise ValueError(f"{key}: expected rising numbers")
        if self.reference and self.level_names:
            require_among([self.reference], self.level_names, "reference", "levels")
        if self.levels:
            require_disjoint_codes(self.levels, self.missing, "levels")
            values = [*self.levels, *self.level_names]
            require_among([self.blank] if self.blank else [], values, "blank", "levels")
        return self
