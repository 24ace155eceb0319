"""Reads .jfr files with the JDK's tool and with heapstress, and removes events from them."""

import json
import re
import subprocess
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

Json = dict[str, Any]
QUICK_JVM = ["-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"]
NO_TIMESPAN = -(2**63)


def jfr_print(file: Path, *options: str) -> str:
    words = ["jfr", *(f"-J{flag}" for flag in QUICK_JVM), "print", "--stack-depth", "256", *options, str(file)]
    return subprocess.run(words, check=True, capture_output=True, text=True, timeout=600).stdout


def span_ns(text: str) -> int:
    """Of an ISO 8601 duration, as PT1M0.075S."""
    seconds = sum(Decimal(n) * {"H": 3600, "M": 60, "S": 1}[unit] for n, unit in re.findall(r"(-?[\d.]+)([HMS])", text))
    return max(NO_TIMESPAN, min(int(seconds * 10**9), 2**63 - 1))


def instant_ns(text: str) -> int:
    fraction = re.search(r"\.\d+", text)
    digits = fraction[0] if fraction else ""
    return int(datetime.fromisoformat(text.replace(digits, "")).timestamp()) * 10**9 + int(Decimal("0" + digits) * 10**9)


def flat_fields(values: Json, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The fields as heapstress names them: members of a struct with a dot, and a thread or class by its name."""
    for name, value in values.items():
        if isinstance(value, dict) and "osName" in value:
            yield prefix + name, value["javaName"] or value["osName"]
        elif isinstance(value, dict) and "name" in value:
            yield prefix + name, (value["name"] or value["type"]["name"]).replace("/", ".")
        elif isinstance(value, dict):
            yield from flat_fields(value, f"{prefix}{name}.")
        elif isinstance(value, str) and re.fullmatch(r"PT-?\d.*", value):
            yield prefix + name, span_ns(value)
        else:
            yield prefix + name, "" if value is None else value


def events_by_jdk(file: Path, *options: str) -> list[Json]:
    """What `jfr print --json` shows, in the shape of `heapstress check --print`."""
    events = []
    for event in json.loads(jfr_print(file, "--json", *options))["recording"]["events"]:
        frames = (event["values"].pop("stackTrace", None) or {}).get("frames", [])
        fields = dict(flat_fields(event["values"]))
        events.append(
            {
                "type": event["type"],
                "start_ns": instant_ns(fields.pop("startTime")),
                "duration_ns": fields.pop("duration", 0),
                "thread": fields.pop("eventThread", ""),
                "fields": fields,
                "stack": [{"function": f["method"]["name"], "line": max(0, f["lineNumber"])} for f in frames],
            }
        )
    return events


def printed_events(stdout: str) -> list[Json]:
    return [json.loads(line) for line in stdout.splitlines() if line.startswith("{")]


def assert_same_events(ours: list[Json], jdks: list[Json]) -> None:
    """Of the types that the JDK printed."""
    types = Counter(event["type"] for event in jdks)
    ours = [event for event in ours if event["type"] in types]
    assert Counter(event["type"] for event in ours) == types

    def order(event: Json) -> tuple[str, int, str]:
        return event["type"], event["start_ns"], str(sorted(event["fields"].items())).replace("True", "1")

    for our, jdk in zip(sorted(ours, key=order), sorted(jdks, key=order)):
        assert (our["thread"], our["fields"]) == (jdk["thread"], jdk["fields"]), (our, jdk)
        assert (our["start_ns"], our["duration_ns"]) == (jdk["start_ns"], jdk["duration_ns"]), (our, jdk)
        assert len(our.get("stack", [])) == len(jdk["stack"]), (our, jdk)
        for frame, jdk_frame in zip(our.get("stack", []), jdk["stack"]):
            assert frame["function"].endswith(jdk_frame["function"]), (our, jdk)
            assert frame["line"] == jdk_frame["line"], (our, jdk)


class Cursor:
    def __init__(self, data: bytes, at: int) -> None:
        self.data, self.at = data, at

    def varint(self) -> int:
        value = 0
        for shift in range(0, 63, 7):
            byte = self.data[self.at]
            self.at += 1
            value |= (byte if shift == 56 else byte & 0x7F) << shift
            if byte < 0x80:
                break
        return value

    def ascii_string(self) -> str:
        has_text = self.varint() > 2
        length = self.varint() if has_text else 0
        return "".join(chr(self.varint()) for _ in range(length))

    def elements(self, strings: list[str]) -> Iterator[dict[str, str]]:
        """The attributes of a metadata element, and of all below it."""
        self.varint()
        yield {strings[self.varint()]: strings[self.varint()] for _ in range(self.varint())}
        for _ in range(self.varint()):
            yield from self.elements(strings)


def without_event(data: bytes, type_name: str, index: int) -> bytes:
    """Gives one event of the first chunk an undeclared type, so that every reader passes over it."""
    metadata = Cursor(data, int.from_bytes(data[24:32], "big"))
    for _size_type_start_duration_and_id in range(5):
        metadata.varint()
    strings = [metadata.ascii_string() for _ in range(metadata.varint())]
    (type_id,) = (int(e["id"]) for e in metadata.elements(strings) if e.get("name") == type_name and "id" in e)

    places = []
    record = 68
    while record < int.from_bytes(data[8:16], "big"):
        cursor = Cursor(data, record)
        record += cursor.varint()
        place = cursor.at
        if cursor.varint() == type_id:
            places.append(place)
    return data[: places[index]] + b"\xff\x7f" + data[places[index] + 2 :]
