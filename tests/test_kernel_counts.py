"""The counts of the `h100` benchmark, on a program small enough to count by eye."""

from benchmarks.hlo import Module

PROGRAM = """
%product (a: bf16[2,2]) -> bf16[2,2] {
  %a = bf16[2,2]{1,0} parameter(0)
  ROOT %d = bf16[2,2]{1,0} dot(%a, %a), lhs_contracting_dims={1}
}

%search (s: f32[4]) -> f32[4] {
  %s = f32[4]{0} parameter(0)
  ROOT %solve = f32[4]{0} custom-call(%s), custom_call_target="__cublas$triangularSolve"
}

%step (w: f32[4]) -> f32[4] {
  %w = f32[4]{0} parameter(0)
  %fused = bf16[2,2]{1,0} fusion(%w), kind=kLoop, calls=%product
  %exact = f32[4]{0} custom-call(%w, %w), custom_call_target="__cublas$gemm", {"HIGHEST"}
  %sent = f32[4]{0} all-reduce-start(%exact), to_apply=%sum
  ROOT %got = f32[4]{0} all-reduce-done(%sent)
}

ENTRY %main (x: f32[4]) -> f32[4] {
  %x = f32[4]{0} parameter(0)
  %open = f32[4]{0} while(%x), condition=%unknown, body=%search
  ROOT %ten = f32[4]{0} while(%open), body=%step, config={"known_trip_count":{"n":"10"}}
}
"""


def test_launches_waits_messages_and_precisions_are_counted_through_loops():
    assert Module(PROGRAM).counts(steps=10) == {
        "launches": 3.1,
        "places_that_wait": 1,
        "all_reduces": 1,
        "all_reduced_bytes": 16,
        "products": {"bfloat16": 1, "float32": 1},
    }
