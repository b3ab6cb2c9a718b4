"""The settings of bringing a made chip up."""

from pydantic import Field, PositiveFloat

from hwflow.config.schema import Section


class BenchSettings(Section):
    """Bringing chips up from their detectors' powers alone."""

    chips: int = Field(5, ge=1, le=1000)
    """Simulated chips to bring up, each tested on the whole test set."""
    probing_readings: int | None = Field(None, ge=100, le=1_000_000)
    """Rows of the plan. Unset, about 12 for each heater of the largest layer, and 600 or more."""
    refining_readings: int | None = Field(None, ge=0, le=1_000_000)
    """The most readings to refine with. Unset, three quarters as many as the plan has rows."""
    max_power_mw: PositiveFloat | None = None
    """The most that all heaters may draw in any one reading. Unset, the package's or the PDK's
    `die.max_power_mw`."""
