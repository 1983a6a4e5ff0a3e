"""No acknowledged write is lost and no read is older than one, whatever fails at whichever step."""

import pytest

import proof
from harness import RINGSIDE


@pytest.fixture(scope="module")
def runs():
    print(f"RINGSIDE_TEST_SEED={proof.SEED}")
    with proof.workers() as pool:
        yield {**proof.start_all(pool),
               **{program: pool.submit(proof.prove_barrier, program)
                  for program in (RINGSIDE, proof.WITHOUT_BARRIER)}}


@pytest.mark.parametrize("replicas", [3, 1])
@pytest.mark.parametrize("fault", proof.FAULTS)
def test_no_acknowledged_write_is_lost_if_at_each_step_we(runs, fault, replicas):
    result = runs[replicas, fault].result()
    assert result.violations == []
    assert result.counts["acknowledged"] > 50 and result.counts["reads"] > 20


def test_the_proof_fails_when_the_barrier_is_taken_out(runs):
    assert runs[RINGSIDE].result().violations == []
    assert any("not one of" in text for text in runs[proof.WITHOUT_BARRIER].result().violations)
