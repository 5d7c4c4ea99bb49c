"""What the tests of spans share."""

import json
from collections import Counter

from harness import GCC, build

JOB = "job=begin kind id .. end status"
TICKET = "ticket=take_ticket%return key=$retval .. give_back key=$arg1"


def desk(mode, amount=0, flags=()):
    """The words that run the program."""
    return "--", build("spans/desk.c", GCC, ["-pthread", *flags]), mode, amount


def told(output):
    """What the program says that it did."""
    return json.loads(output.result.stdout)


def counts_by(table, field, event):
    totals = Counter()
    for row in table.where(event=event):
        totals[row["key"].get(field)] += row["count"]
    return totals
