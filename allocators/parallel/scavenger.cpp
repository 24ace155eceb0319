#include "allocators/parallel/scavenger.hpp"

namespace heapstress::parallel {
namespace {

// The part of the old generation whose cards one worker scans at a time.
constexpr size_t kStripeBytes = 512 * kit::kCardBytes;

}  // namespace

Scavenger::Scavenger(Generations& heap, kit::Runtime& runtime, kit::Gang& gang)
    : heap_(heap), runtime_(runtime), gang_(gang), queues_(gang.size()) {
  for (unsigned index = 0; index < gang.size(); ++index) {
    workers_.emplace_back(index, gang.size(), heap, queues_, runtime.dedup);
  }
}

ScavengeOutcome Scavenger::run(const ScavengePlan& plan) {
  scavenged_ = heap_.scavenged();
  for (ScavengeWorker& worker : workers_) worker.begin(plan);
  kit::RootSet& roots = runtime_.gather_roots(kit::RootScope::kAll);
  const Range old = heap_.old.used();  // what is promoted above this is scanned as it is copied
  kit::IndexClaimer stripes(kit::divide_up(old.bytes(), kStripeBytes));

  gang_.run([&](unsigned index) {
    ScavengeWorker& worker = workers_[index];
    queues_.enter();
    while (const auto stripe = stripes.claim()) {
      const Address start = old.start + *stripe * kStripeBytes;
      scan_stripe(worker, {start, std::min(start + kStripeBytes, old.end)});
    }
    roots.claim_all([&](hs_ref* root) { worker.update(root); });
    worker.drain_all();
  });

  ScavengeOutcome outcome;
  outcome.references = runtime_.references.process(*this);
  runtime_.references.enqueue_revived();
  runtime_.dedup.fix_queue(*this);
  runtime_.dedup.fix_table(*this);
  for (ScavengeWorker& worker : workers_) worker.end(outcome);
  return outcome;
}

hs_ref Scavenger::survivor(hs_ref object) {
  if (!scavenged_.contains(object)) return object;
  const kit::GcWord word = kit::GcWord::load(object);
  return word.is_forwarded() ? word.forwardee(object) : nullptr;
}

void Scavenger::scan_stripe(ScavengeWorker& worker, Range stripe) {
  kit::CardTable& cards = heap_.cards;
  const kit::Card stripe_limit = cards.card_of(stripe.end - 1) + 1;
  cards.for_each_dirty_run(cards.card_of(stripe.start), stripe_limit, [&](kit::Card first, kit::Card limit) {
    cards.fill(first, limit, kit::CardTable::kClean);
    const Address start = cards.start_of(first);
    const Address end = std::min(cards.start_of(limit), stripe.end);
    Address at = kit::address_of(heap_.starts.object_covering(start));
    for (; at < end; at = kit::end_of(kit::object_at(at))) {
      worker.scan(kit::slots_within(kit::object_at(at), start, end));
    }
  });
  worker.drain_own();
}

}  // namespace heapstress::parallel
