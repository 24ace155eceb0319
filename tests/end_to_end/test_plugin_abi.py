"""What ABI 1.1 added, each used rightly and wrongly, and what a plugin for 1.0 may still rely on."""

import json

import pytest

FUZZ = ["graph-fuzz", "--seed", "1", "-t", "2", "--iterations", "60"]
PROMISES = ".capabilities = HS_CAN_MOVE"
SKIPS_NULL = "if (!object) return;\n"
ENTRY = "const hs_plugin* heapstress_plugin(void) {"
LAST_MEMBER = ".read_stats = read_stats,"


@pytest.fixture
def adapter(heapstress, build):
    def run_adapted(how, *workload, expect=0):
        plugin = build / "tests/end_to_end/misbehaving/adapter.so"
        return heapstress("stress", *workload, "-a", plugin, env={"ADAPT": how}, expect=expect)

    return run_adapted


def with_table(name, definition):
    """Edits that make the copier offer the table which `definition` calls `table`."""
    finder = f"static const void* find_table(const char* name) {{ return strcmp(name, {name}) ? NULL : &table; }}"
    return [ENTRY, f"{definition}\n{finder}\n$&", LAST_MEMBER, "$& .find_table = find_table,"]


def test_creation_may_collect_and_move_its_object(adapter):
    assert adapter("creation", "revival", "--iterations", "2").case["counts"]["young"] > 100


@pytest.mark.parametrize("mistake, kind", [("stale", "wrong-weak"), ("exhausted", "false-exhaustion")])
def test_a_wrong_creation_is_found(adapter, tmp_path, mistake, kind):
    (tmp_path / "steps").write_text("t0 allocate r0 0 0\nt0 set-weak 0 r0\nt0 check\n")
    assert adapter(f"creation {mistake}", "--script", "steps", expect=2).kinds == {kind}


def test_copies_and_exchanges_follow_from_a_barrier(adapter):
    workload = ["card-edges", "--seed", "1", "--iterations", "24", "--deterministic"]
    adapter("barrier", *workload)
    adapter("barrier", "moves-during-marking", "--seed", "1", "--iterations", "8", "--deterministic")
    assert adapter("half barrier", *workload, expect=2).kinds == {"stale-edge"}


@pytest.mark.parametrize("mask, expect", [("0xffffull << 48", 0), ("0", None)])
def test_a_moving_collector_gets_hashes_only_if_it_has_bits_for_them(heapstress, edited_copier, tmp_path, mask, expect):
    table = f"static const hs_barrier_table table = {{.size = sizeof table, .hash_mask = {mask}}};"
    plugin = edited_copier("if (!object->gc_word) {", "if (!(object->gc_word << 16)) {", *with_table("HS_TABLE_BARRIER", table))
    (tmp_path / "steps").write_text("t0 allocate r0 0 0\nt0 hash r0\nt0 collect full\nt0 hash r0\n")
    run = heapstress("stress", "--script", "steps", "-a", plugin, expect=expect)
    assert run.case["verdict"] == ("passed" if expect == 0 else "skipped")
    heapstress("stress", "slot-races", "-a", plugin, "--iterations", "20", "--until-proved")


def test_the_declared_order_of_finalizing_and_clearing_is_tested(adapter):
    assert adapter("finalizes-first", "revival", "--iterations", "2", expect=2).kinds == {"wrong-weak"}


@pytest.mark.parametrize(
    "promise, test",
    [
        ("HS_IMMEDIATES", "(uintptr_t)object & 1"),
        ("HS_OUTSIDE_OBJECTS", "(uintptr_t)object >= heap->host->outside_start && (uintptr_t)object < heap->host->outside_end"),
    ],
)
def test_values_that_are_no_references_must_be_left_alone(heapstress, edited_copier, promise, test):
    declares = [PROMISES, f"$& | {promise}"]
    heapstress("stress", *FUZZ, "-a", edited_copier(*declares, SKIPS_NULL, f"$& if ({test}) return;"))
    heapstress("stress", *FUZZ, "-a", edited_copier(*declares, name="careless"), expect=2)


def test_the_payload_of_a_pointerless_object_is_never_rewritten(heapstress, edited_copier):
    table = """static hs_ref allocate_kind(hs_thread* thread, hs_shape shape, uint32_t kind) { return allocate(thread, shape); }
               static const hs_kinds_table table = {sizeof table, 1 << HS_KIND_POINTERLESS, allocate_kind};"""
    offers = with_table("HS_TABLE_KINDS", table)
    heapstress("stress", *FUZZ, "-a", edited_copier(*offers))
    guesses = """for (uint32_t i = 0; i < hs_shape_payload_words(object->shape); ++i) {
                   if (hs_payload(object)[i] - (uintptr_t)old_half < heap->half_bytes) hs_payload(object)[i] = (uintptr_t)object;
                 } $&"""
    plugin = edited_copier(*offers, "scanned += hs_object_bytes(object);", guesses, name="guessing")
    assert heapstress("stress", *FUZZ, "-a", plugin, expect=2).kinds == {"corrupted-object"}


def test_a_table_without_any_way_to_create_is_refused(heapstress, edited_copier):
    plugin = edited_copier(*with_table("HS_TABLE_WEAK", "static const hs_weak_table table = {sizeof table};"))
    assert "safepoint-creation" in heapstress("stress", *FUZZ, "-a", plugin, expect=5).stderr


@pytest.mark.parametrize("minor, expect", [("0", 0), ("1", 2)])
def test_a_plugin_for_the_first_version_meets_no_thread_index_twice(heapstress, edited_copier, minor, expect):
    once_only = ["  *thread = (hs_thread){heap, config->fast_paths};", "if (thread->heap) abort(); $&"]
    plugin = edited_copier("HS_ABI_MINOR", minor, *once_only)
    run = heapstress("stress", "passing-threads", "-a", plugin, "-t", "2", "--iterations", "20", expect=expect)
    assert expect != 0 or run.case["counts"]["guest_threads"] == 64


class TestBoehm:
    @pytest.fixture(autouse=True)
    def without_sanitizers(self, is_sanitized):
        if is_sanitized:
            pytest.skip("sanitizers hide stacks and signals from Boehm's collector")

    @pytest.mark.parametrize("flag", ["-XX:+FinalizeFirst", "-XX:-FinalizeFirst"])
    def test_both_orders_are_sound(self, heapstress, flag):
        for workload in (["revival", "--iterations", "6"], FUZZ):
            heapstress("stress", *workload, "-a", "boehm", flag)

    def test_a_withdrawn_table_is_unsupported_and_not_met(self, heapstress):
        run = heapstress("certify", "boehm", "-XX:-Finalization", "--only", "finalizer", expect=None)
        certificate = json.loads((run.out / "certificate.json").read_text())
        assert {each["name"]: each["status"] for each in certificate["requirements"]}["finalizer"] == "unsupported"

    def test_a_flag_withdraws_a_table(self, heapstress):
        run = heapstress("stress", "revival", "-a", "boehm", "-XX:-Finalization", expect=None)
        assert run.case["verdict"] == "skipped"
        assert "finalizer" in run.case["reason"]
        assert "finalized" not in heapstress("stress", *FUZZ, "-a", "boehm", "-XX:-Finalization").case["counts"]
