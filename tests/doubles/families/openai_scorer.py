"""The caption scorer behind an API."""

from vlbench.models.api.openai_scorer import OpenAIScorer

from doubles.families import tiny, version_case
from doubles.judge_server import serving
from doubles.outputs import scores
from doubles.scoring_server import by_checksum


@tiny("openai_scorer")
def write(folder):
    with serving() as server:
        server.play = by_checksum
        yield {"model_id": "served", "base_url": server.url}


@version_case(OpenAIScorer)
def openai_scorer(request):
    with serving() as server:
        server.play = by_checksum
        found = scores(OpenAIScorer("served", server.url, concurrency=1))
    [first, *_] = sorted(server.calls, key=lambda call: (call.text, call.images[0].size))
    first.parts[0] = first.images[0].size
    return {**found, "request": first.body}
