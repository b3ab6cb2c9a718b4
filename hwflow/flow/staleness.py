"""Whether a step's results still follow from the flow and from the results before them."""

import logging
from pathlib import Path
from typing import Any

from hwflow.config.flow import FILE_KEYS, Flow
from hwflow.config.records import Origin, Record
from hwflow.config.schema import flatten, is_default
from hwflow.errors import InputError
from hwflow.flow.catalogue import STEPS, Step, before
from hwflow.flow.inputs import TEMPLATES, Inputs
from hwflow.flow.needs import OutOfDate, declared
from hwflow.flow.outcome import file_digest

log = logging.getLogger(__name__)
Changes = dict[str, tuple[Any, Any]]
"""The recorded and the present value of each setting that differs, by dotted key."""

_MOST_CHANGES_TOLD = 3
_IMPORTED_FILE = "imported.file"
_LABELS = ("pdk.name", "pdk.sources", "process.name", "process.sources")
_OTHER_REVISION = "was made by another version of hwflow, which did it differently"


def origin_of(inputs: Inputs, step: str) -> Origin:
    """What `step` would be made from, if it ran now."""
    # A later step refuses any data but that of training, so its own need not be loaded here.
    data = inputs.trained_on if STEPS[step].uses_data else None
    if step in ("import", "train"):
        data = inputs.dataset.fingerprint if step == "train" or inputs.flow.imported else None
    return Origin(
        revision=STEPS[step].revision,
        settings=settings_of(inputs, step),
        inputs=STEPS[step].among(inputs.run.digests()),
        data=data,
    )


def settings_of(inputs: Inputs, step: str) -> dict[str, Any]:
    """The values that `step` declares, by dotted key. A file stands there as its digest."""
    flow = inputs.flow
    # Neither where the work runs nor where the data lies matters. Its fingerprint is compared.
    values = flow.model_dump(mode="json", exclude={"device", *TEMPLATES})
    del values["data"]["source"]
    is_imported = step == "import" or inputs.run.record("import")
    for key, is_used in {"pdk": flow.model.has_mesh, "process": flow.model.has_masks}.items():
        if is_used or is_imported:
            values[key] = getattr(inputs, key).model_dump(mode="json", exclude={"description"})
    if "pdk" in values and inputs.package:
        # The package's other sections have taken the place of the PDK's own.
        own = {"positions", "origin", "top_cell"}
        values["pdk"]["package"] = inputs.package.model_dump(mode="json", include=own)
    settings = {key: value for key, value in flatten(values) if STEPS[step].depends_on(key)}
    files = {key: Path(settings[key]) for key in FILE_KEYS if settings.get(key)}
    for key in files.keys() & {"train.distill.teacher_model", _IMPORTED_FILE}:
        # Torch exports a model's weights beside it.
        files[f"{key}.data"] = Path(f"{files[key]}.data")
    if _IMPORTED_FILE in files and not files[_IMPORTED_FILE].exists():
        settings |= _as_imported(inputs)
    for key in ("process.modulator.table", "process.modulator.flatness_map"):
        files |= {key: Path(settings[key])} if settings.get(key) else {}
    if "pdk" in values and STEPS[step].depends_on("pdk"):
        devices = inputs.pdk.devices
        files |= {f"pdk.{kind}.file": device.path() for kind, device in devices if device.gds}
        for kind, device in devices:
            files |= {f"pdk.{kind}.data.{n}": path for n, path in enumerate(device.data_paths())}
    if declared(STEPS[step].context, OutOfDate):
        settings["the list of outdated steps"] = list(out_of_date(inputs, reader=step))
    return settings | {key: file_digest(path)[:12] for key, path in files.items() if path.is_file()}


def _as_imported(inputs: Inputs) -> dict[str, Any]:
    """A run that has moved away from the file that it imported goes on with what it made of it."""
    record, kept = inputs.run.record("import"), inputs.run.flow().imported
    if not (record and kept and inputs.flow.imported and kept.file == inputs.flow.imported.file):
        return {}
    return {key: value for key, value in record.settings.items() if key.startswith(_IMPORTED_FILE)}


def why_run_again(inputs: Inputs, step: str, record: Record) -> str | None:
    """The reason that `step` cannot be skipped, if there is one."""
    digests = inputs.run.digests()
    if record.revision != STEPS[step].revision:
        return f"it {_OTHER_REVISION}"
    if reason := _told(_changes(inputs, step, record)) or _changed_inputs(step, record, digests):
        return reason
    if record.data != origin_of(inputs, step).data:
        return "the data changed"
    if record.failed:
        return "it failed a check"
    return "its files were changed" if digests[step] != record.digest else None


def retire_stale(
    inputs: Inputs, digests: dict[str, str], after: str | None = None, data: str | None = None
) -> None:
    """Supersede steps whose inputs are not `digests`.

    Given `after`, only later steps are looked at, and go too if their settings or `data` differ.
    A step's revision retires nothing, as a chip may have been made from its files.
    """
    stale = {}
    for step in STEPS:
        is_later = after in [earlier.name for earlier in before(step)]
        if (record := inputs.run.record(step)) and (is_later or after is None):
            reason = _changed_inputs(step, record, digests)
            if is_later and not reason:
                reason = _told(_changes(inputs.as_kept, step, record))
            if data and record.data and record.data != data:
                reason = "the data changed"
            if reason:
                stale[step] = reason
                digests = {name: value for name, value in digests.items() if name != step}
    # Last first, so that a kill never leaves a result without those it was made from.
    for step, reason in reversed(stale.items()):
        retire(inputs, step, reason)


def retire(inputs: Inputs, step: str, reason: str) -> None:
    log.info("%s: out of date, as %s. Moved to superseded/.", step, reason)
    inputs.run.supersede(step)


def refuse_changes_to_earlier_steps(inputs: Inputs, step: str, stored: Flow) -> None:
    """One step cannot honour a setting that only an earlier one reads."""
    old, new = (dict(flatten(flow.model_dump(mode="json"))) for flow in (stored, inputs.flow))
    overridden = tuple(_differences(old, new))
    for earlier in before(step):
        if record := inputs.run.record(earlier.name):
            for key, (was, _) in _changes(inputs, earlier.name, record).items():
                # What several steps read may have been changed for one of them alone.
                is_shared = sum(other.obeys(key) for other in _sharing_a_run(earlier)) > 1
                # A model's file may have been written again since, for another run.
                is_own = not (is_shared or key.startswith(_IMPORTED_FILE))
                must_hold = earlier.makes_design and is_own
                if not STEPS[step].obeys(key) and (must_hold or key.startswith(overridden)):
                    raise InputError(
                        f"{key} belongs to {earlier.name}, which ran with {was}. "
                        f"Give it to hwflow {earlier.name} or to hwflow run."
                    )


def _sharing_a_run(step: Step) -> list[Step]:
    """A run starts from `train` or from `import`, and never holds both."""
    absent = "train" if step.name == "import" else "import"
    return [other for other in STEPS.values() if other.name != absent]


def out_of_date(inputs: Inputs, reader: str) -> dict[str, str]:
    """A sentence for each result ahead of `reader` that today's hwflow or templates would alter."""
    told = {}
    for step in before(reader):
        if (record := inputs.run.record(step.name)) is None:
            continue
        if record.revision != step.revision:
            told[step.name] = f"{step.name} {_OTHER_REVISION}"
        # A design may be exported to another template than the one that it was fitted to.
        elif not step.makes_design and (changes := template_changes(inputs, step.name)):
            told[step.name] = f"{step.name} ran before {changes}"
    return told


def template_changes(inputs: Inputs, step: str) -> str:
    """How the PDK and the process differ from those that `step` ran with, if they do."""
    if (record := inputs.run.record(step)) is None:
        return ""
    # Only the steps that train draw the PDK's errors.
    unread = _LABELS if STEPS[step].trains else (*_LABELS, "pdk.variation.")
    return _told(
        {
            key: change
            for key, change in _changes(inputs, step, record).items()
            if key.startswith(("pdk.", "process.")) and not key.startswith(unread)
        }
    )


def _differences(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    return [key for key in new | old if old.get(key) != new.get(key)]


def _changes(inputs: Inputs, step: str, record: Record) -> Changes:
    old, new = record.settings, settings_of(inputs, step)
    keys = _differences(old, new)
    if record.revision != STEPS[step].revision:
        # Another revision declared other settings. Only those that both know can be compared.
        keys = [key for key in keys if _knows(old, key) and _knows(new, key)]
    # A setting that an upgrade added must not, at its default, cost a run its results.
    keys = [key for key in keys if _knows(old, key) or not _is_default(inputs, key, new.get(key))]
    return {key: (old.get(key), new.get(key)) for key in keys}


def _knows(settings: dict[str, Any], key: str) -> bool:
    """Whether `settings` has the key, or a null section above it."""
    return any(f"{key}.".startswith(f"{known}.") for known in settings)


def _is_default(inputs: Inputs, key: str, value: Any) -> bool:
    section, _, rest = key.partition(".")
    if section in TEMPLATES:
        return is_default(type(getattr(inputs, section)), rest, value)
    return is_default(Flow, key, value)


def _told(changes: Changes) -> str:
    told = [f"{key} changed from {old} to {new}" for key, (old, new) in changes.items()]
    more = len(told) - _MOST_CHANGES_TOLD
    return ", ".join(told[:_MOST_CHANGES_TOLD]) + (f" and {more} more changed" if more > 0 else "")


def _changed_inputs(step: str, record: Record, digests: dict[str, str]) -> str:
    changed = _differences(record.inputs, STEPS[step].among(digests))
    return f"the results of {changed[0]} changed" if changed else ""
