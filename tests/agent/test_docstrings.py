"""The model is given all that a developer wrote about a tool, and nothing that Python generated."""

from dataclasses import dataclass
from typing import Annotated

import pytest
from pydantic import Field
from signoff.agent import tool

STYLES = [
    "Pay a vendor.\n\nArgs:\n    cents: How much,\n        in all.\n\nNever call this twice.",
    "Pay a vendor.\n\nArgs:\n    cents (int): How much,\n        in all.\n\nWarning:\n    Never call this twice.",
    "Pay a vendor.\n\n:param cents: How much,\n    in all.\n:type cents: int\n\n.. warning:: Never call this twice.",
    "Pay a vendor.\n\nParameters\n----------\ncents : int\n    How much,\n    in all.\n\n"
    + "Notes\n-----\nNever call this twice.",
]


@pytest.mark.parametrize("docstring", STYLES)
def test_words_after_the_parameters_are_kept(docstring):
    def pay(cents: int): ...

    pay.__doc__ = docstring
    made = tool(pay)
    assert made.description.startswith("Pay a vendor.") and made.description.endswith("Never call this twice.")
    assert "cents" not in made.description
    assert made.schema["properties"]["cents"]["description"].startswith("How much,\nin all.")


def test_every_word_about_a_parameter_is_kept():
    @tool
    def pay(amount: Annotated[int, "in cents", Field(description="Above 0.")], tip: Annotated[int, "in euros"] | None):
        """Pay.

        Args:
            amount: What is owed.
        """

    said = [field["description"] for field in pay.schema["properties"].values()]
    assert said == ["Above 0.\nin cents\nWhat is owed.", "in euros"]


def test_an_object_is_described_by_its_call_and_not_by_its_fields():
    @dataclass
    class Refund:
        api_key: str = "sk-live-default"

        def __call__(self, order: str):
            """Refund an order.

            Args:
                order: Its number.
            """

    made = tool(Refund(), name="refund")
    assert (made.description, made.schema["properties"]["order"]["description"]) == ("Refund an order.", "Its number.")
