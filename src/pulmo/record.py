"""The base of everything that goes into `result.json`."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict

Rounded = Annotated[float, AfterValidator(lambda value: round(value, 3))]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, allow_inf_nan=False)
