"""The service with its real parts: from a cassette, and against the provider."""

import os
from pathlib import Path

import pytest
import vcr

from app.__main__ import main

pytestmark = pytest.mark.anyio
QUESTION = "When is a refund paid?"


async def test_replayed_answer(monkeypatch, capsys):
    monkeypatch.setenv("LLM_API_KEY", "not-a-key")
    with vcr.use_cassette(Path(__file__).parent / "cassettes/refund.yaml", record_mode="none") as cassette:
        await main(QUESTION)
    assert capsys.readouterr().out == "Within five days of a return.\n"
    assert cassette.all_played


@pytest.mark.live
async def test_live_answer(capsys):
    assert os.environ.get("LLM_API_KEY"), "set LLM_API_KEY"
    await main(QUESTION)
    answer = capsys.readouterr().out.lower()
    assert "five" in answer or "5" in answer
