"""The search, against trying every assignment."""

import itertools
import random

from greenproof.formats.actions.symbolic.solver import Circuit, Scenario, Solver


def test_answers_are_right_and_have_no_needless_input(rounds=120):
    rng, answers = random.Random(1), set()
    for _ in range(rounds):
        circuit = Circuit()
        inputs = [circuit.input() for _ in range(6)]
        nodes = list(inputs)
        for _ in range(25):
            nodes.append(
                circuit.all(*(rng.choice(nodes) * rng.choice((1, -1)) for _ in range(rng.randint(2, 3))))
            )
        every = [
            Scenario(circuit, itertools.compress(inputs, bits))
            for bits in itertools.product((0, 1), repeat=6)
        ]
        solver = Solver(circuit)
        for _ in range(5):
            wanted = [rng.choice(nodes) * rng.choice((1, -1, -1)) for _ in range(5)]
            models = [scenario.chosen for scenario in every if all(scenario[s] for s in wanted)]
            found = solver.solve(wanted)
            answers.add(found is None)
            assert found.chosen in models if found else not models
            assert not found or not any(model < found.chosen for model in models)
    assert answers == {True, False}
