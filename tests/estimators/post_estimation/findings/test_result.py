import pytest

from promdif.estimators.post_estimation.findings.evidence import Evidence
from promdif.estimators.post_estimation.findings.result import build_findings
from promdif.estimators.post_estimation.impact.rows import COMPARABLE, VerdictRow
from promdif.estimators.post_estimation.item_effects import ItemEffectRow

VERDICT = VerdictRow("sex", "DIF", COMPARABLE, "Inside the margin.")


def build_effect(size, se=0.1, form="uniform", assumed=False):
    detected = abs(size) - 2 * se > 0.1
    labels = "q1", "sex", "DIF", "women", "men", None, form
    limits = size - 2 * se, size + 2 * se
    return ItemEffectRow(
        *labels, size, se, *limits, detected, detected and abs(size) > 0.7, assumed
    )


def build_evidence(method, size):
    return Evidence(method, "q1", "sex", True, True, "women", size)


def test_other_methods_cannot_make_a_finding_material_but_are_named():
    evidence = [build_evidence("mimic", 1.0), build_evidence("pctree", 1.0)]
    result = build_findings([VERDICT], [build_effect(0.0)], evidence, "mood")
    (finding,), (verdict,) = result.findings, result.verdicts
    assert (finding.material, finding.methods_agreeing, finding.n_run) == (
        False,
        "mimic, pctree",
        3,
    )
    assert verdict.verdict == COMPARABLE
    assert "q1 is reported by mimic, pctree" in verdict.sentence


def test_a_method_with_the_opposite_sign_does_not_agree():
    evidence = [build_evidence("mimic", -1.0), build_evidence("pcm_lasso", 1.0)]
    effects = [build_effect(0.4, form="non-uniform"), build_effect(-1.0)]
    (finding,) = build_findings([], effects, evidence, "mood").findings
    assert (finding.answers_higher, finding.methods_agreeing) == ("men", "mnlfa, mimic")
    assert (finding.ci_low, finding.odds_ratio, finding.ci_high) == pytest.approx(
        (2.2255, 2.7183, 3.3201), abs=1e-4
    )
    assert "The opposite is reported by pcm_lasso" in finding.sentence


@pytest.mark.parametrize(
    ("effect", "expected"),
    [
        (build_effect(0.0), "No sign of"),
        (build_effect(0.2, se=0.5), "neither show nor rule out"),
        (build_effect(0.0, assumed=True), "assumed, not tested"),
    ],
)
def test_no_sign_is_said_only_on_evidence(effect, expected):
    (finding,) = build_findings([], [effect], [], "mood").findings
    assert expected in finding.sentence
