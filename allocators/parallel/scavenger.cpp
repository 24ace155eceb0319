#include "allocators/parallel/scavenger.hpp"

#include <deque>

namespace heapstress::parallel {
namespace {

// The part of the old generation whose cards one worker scans at a time.
constexpr size_t kStripeBytes = 512 * kit::kCardBytes;

// The to-space or the old generation, as the workers of one scavenge share it.
class Destination final : public kit::CopySpace {
 public:
  Destination(Space& space, kit::ObjectStarts& starts, unsigned workers)
      : space_(space), starts_(starts), workers_(workers) {}

  Range allocate(size_t least_bytes, size_t most_bytes) override {
    return space_.allocate_between(least_bytes, most_bytes);
  }
  void give_back(Range unused) override {
    if (space_.give_back(unused)) return;
    kit::write_filler(unused.start, unused.bytes());
    starts_.record(unused.start, unused.end);
  }
  // Small enough that what all workers leave unused is a small share of the space.
  size_t largest_buffer_bytes() const override {
    return std::min<size_t>(32 << 10,
                            kit::round_down(space_.range().bytes() / 32 / workers_, kit::kWordBytes));
  }

 private:
  Space& space_;
  kit::ObjectStarts& starts_;
  const unsigned workers_;
};

class ScavengeWorker : public kit::Copier<ScavengeWorker> {
 public:
  ScavengeWorker(const kit::CopyContext& context, unsigned worker, Generations& heap)
      : Copier(context, worker), heap_(heap), scavenged_(heap.scavenged()), old_(heap.old.range()) {}

  void scan_stripe(Range stripe) {
    kit::CardTable& cards = heap_.cards;
    const kit::Card stripe_limit = cards.card_of(stripe.end - 1) + 1;
    cards.for_each_dirty_run(cards.card_of(stripe.start), stripe_limit,
                             [&](kit::Card first, kit::Card limit) {
                               cards.fill(first, limit, kit::CardTable::kClean);
                               const Address start = cards.start_of(first);
                               const Address end = std::min(cards.start_of(limit), stripe.end);
                               Address at = kit::address_of(heap_.starts.object_covering(start));
                               for (; at < end; at = kit::end_of(kit::object_at(at))) {
                                 scan_in_runs(kit::slots_within(kit::object_at(at), start, end), true);
                               }
                             });
    drain_own_queue();
  }

  // Once every worker has drained.
  void finish() {
    retire_buffers();
    for (const kit::Card card : cards_to_dirty()) heap_.cards.set(card, kit::CardTable::kDirty);
    for (hs_ref object : kept_in_place_) kit::GcWord::load(object).without_failed_copy().store(object);
  }

 private:
  friend Copier;

  [[gnu::always_inline]] void scan(std::span<hs_ref> slots, bool /*holder_is_old*/) {
    const Range scavenged = scavenged_;
    // Backwards, so that copies come out in the order of the slots.
    for (hs_ref* slot = slots.data() + slots.size(); slot != slots.data();) {
      hs_ref target = *--slot;
      if (scavenged.contains(target)) queue(slot, target);
    }
  }

  static bool is_young(hs_ref) { return true; }
  bool is_old_slot(const hs_ref* slot) const { return old_.contains(slot); }
  bool stays_young(hs_ref copy) const { return kit::address_of(copy) >= old_.end; }
  void note_kept_in_place(hs_ref object) { kept_in_place_.push_back(object); }

  Generations& heap_;
  const Range scavenged_, old_;
  std::vector<hs_ref> kept_in_place_;
};

// Goes on with the trace on one worker, for the weak tables.
class ScavengeTracer final : public kit::Tracer {
 public:
  ScavengeTracer(kit::Gang& gang, Range scavenged, ScavengeWorker& worker)
      : Tracer(&gang), scavenged_(scavenged), worker_(worker) {}

  hs_ref survivor(hs_ref object) override {
    return scavenged_.contains(object) ? kit::forwardee_or_null(object) : object;
  }
  void keep_alive(hs_ref* slot) override { worker_.scan_root(slot); }
  void drain() override { worker_.drain_own_queue(); }

 private:
  const Range scavenged_;
  ScavengeWorker& worker_;
};

}  // namespace

ScavengeOutcome scavenge_young(Generations& heap, kit::Runtime& runtime, kit::Gang& gang,
                               kit::WorkQueues& queues, kit::CopyRules rules) {
  assert(heap.to().used_bytes() == 0);
  Destination survivor_space(heap.to(), heap.starts, gang.size()),
      old_space(heap.old, heap.starts, gang.size());
  const kit::CopyContext context{rules,      queues,      survivor_space, old_space,
                                 heap.cards, heap.starts, runtime.dedup};
  std::deque<ScavengeWorker> workers;
  for (unsigned index = 0; index < gang.size(); ++index) workers.emplace_back(context, index, heap);

  kit::RootSet& roots = runtime.gather_roots(kit::RootScope::kAll);
  const Range old = heap.old.used();  // what is promoted above this is scanned as it is copied
  kit::IndexClaimer stripes(kit::divide_up(old.bytes(), kStripeBytes));
  gang.run([&](unsigned index) {
    ScavengeWorker& worker = workers[index];
    queues.enter();
    while (const auto stripe = stripes.claim()) {
      const Address start = old.start + *stripe * kStripeBytes;
      worker.scan_stripe({start, std::min(start + kStripeBytes, old.end)});
    }
    roots.claim_all([&](hs_ref* root) { worker.scan_root(root); });
    do {
      worker.drain_and_steal();
    } while (!queues.offer_termination());
  });

  ScavengeTracer tracer(gang, heap.scavenged(), workers.front());
  ScavengeOutcome outcome{.references = runtime.references.process(tracer)};
  runtime.references.enqueue_revived();
  runtime.dedup.fix_queue(tracer);
  runtime.dedup.fix_table(tracer);
  for (ScavengeWorker& worker : workers) {
    worker.finish();
    outcome.totals.merge(worker.totals());
  }
  return outcome;
}

}  // namespace heapstress::parallel
