"""An offline eval. Its floor is `metric` in greenproof.toml, where lowering it shows in review."""

import json

from app.handbook import PAGES, search

QUESTIONS = {
    "When is a refund paid?": "refunds",
    "How do I return a lamp?": "refunds",
    "Is shipping free?": "shipping",
    "I forgot my password": "accounts",
    "How fast is delivery?": "shipping",
}


def test_recall_is_measured_over_every_page(pytestconfig):
    assert set(QUESTIONS.values()) == {page.name for page in PAGES}
    recall = sum(search(question).name == page for question, page in QUESTIONS.items()) / len(QUESTIONS)
    (pytestconfig.rootpath / "eval.json").write_text(json.dumps({"retrieval": {"recall": recall}}))
