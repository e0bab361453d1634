"""The judges behind an API."""

from vlbench.models.api.gemini import Gemini
from vlbench.models.api.openai import OpenAI

from doubles.families import version_case
from doubles.outputs import exchanges


@version_case(Gemini)
def gemini(request):
    return exchanges(Gemini)


@version_case(OpenAI)
def openai(request):
    return exchanges(OpenAI)
