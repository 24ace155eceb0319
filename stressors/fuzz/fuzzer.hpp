// One thread of graph-fuzz: random moves on a graph that all threads share.
//
// Each thread publishes a table. Its first slot holds a contended array, the next few hold anchors, which are
// seldom replaced and so grow old, and the rest turn over quickly. A handful of registers are overwritten all
// the time, so most objects have one path, and a collector that misses it loses them. All threads also hold
// one common array, in which each has slots of its own.
//
// The seed decides which moves exist and how often each is made (swarm testing), since a move that is always
// on can mask the fault that another would find.
//
// The live set has a hard bound. Between two checkpoints a thread may allocate only its part of what is left
// of the budget; when that is spent it calls a checkpoint, and over budget it lets go of everything.
#pragma once

#include <span>

#include "harness/model/case_spec.hpp"
#include "stressors/support.hpp"

namespace heapstress {

class Fuzzer {
 public:
  // A replay file names only a seed, so each edition keeps its moves and its use of random numbers.
  static constexpr uint32_t kLatestEdition = 2;

  // All threads must make one together.
  Fuzzer(Mutator& mutator, Controller& controller, uint32_t edition);

  void run_iteration();
  // Nearly all moves are made by short-lived threads.
  void run_iteration_as_guests();

 private:
  struct Move {
    void (Fuzzer::*make)();
    uint32_t weight;
    const char* needs = nullptr;  // a capability
    bool is_essential = false;    // no seed leaves it out
    uint32_t first_edition = 1;
  };

  static constexpr uint32_t kMovesInIteration = 200;
  static constexpr uint32_t kWorkingRegisters = 6;
  static constexpr Reg kTable{10}, kHolder{11}, kOtherHolder{12}, kObject{13}, kChild{14}, kCommon{15};
  static constexpr uint32_t kAnchors = 6, kFirstAnchor = 1, kFirstQuickSlot = kFirstAnchor + kAnchors;
  static constexpr uint32_t kNumbers = 24;  // of references, roots and blobs in use

  // fuzzer.cpp
  static std::span<const Move> all_moves();
  void choose_moves(Random& swarm);
  void share_common_array(Random& swarm);
  void make_moves(uint32_t count);
  void report_work();
  void lend_to_guest();
  bool reserve(uint64_t bytes);
  void let_go();
  void steer_collector();
  void advance_cycle();

  Reg any_register() { return Reg(random_.below(kWorkingRegisters)); }
  uint32_t any_number() { return random_.below(kNumbers); }
  uint32_t any_slot(Reg holder);
  bool is_writable(Reg object) const;
  void pick_holder(Reg to);
  void pick_object(Reg to);
  bool make(Reg to, uint32_t slots, uint32_t payload_words);
  bool make_small(Reg to);
  void put(Reg holder, uint32_t slot, Reg value);
  void link(Reg value);

  // graph_moves.cpp
  void allocate_small();
  void allocate_bare();
  void allocate_of_kind();
  void link_immediate();
  void link_outside_object();
  void allocate_array();
  void allocate_large();
  void allocate_string();
  void build_chain();
  void build_fan();
  void replace_anchor();
  void attach_young();
  void share();
  void relocate();
  void unlink();
  void wander();
  void visit_other_thread();
  void contend();
  void store_beside_others();
  void copy_range();
  void clone_object();
  void write_payload();
  void read_payload();
  void take_hash();
  void make_garbage();

  // reference_moves.cpp
  void use_root();
  void make_weak();
  void orphan_weak();
  void rescue_weak();
  void make_ephemerons();
  void rescue_ephemeron();
  void use_pin();
  void make_finalizable();
  void run_finalizers();
  void define_class();
  void use_blob();

  Mutator& mutator_;
  Controller& controller_;
  Random& random_;
  const uint32_t edition_;
  const bool has_atomic_, has_bulk_;
  const uint32_t cycle_phases_;
  const uint64_t budget_bytes_;

  std::vector<const Move*> moves_;  // each as often as its weight
  uint32_t table_slots_ = 0, largest_array_slots_ = 0, pins_ = 0;
  uint32_t moves_for_each_collection_ = 0, collections_for_each_full_ = 0;
  bool holds_cycles_ = false, fails_copies_ = false;

  uint64_t checkpoint_seen_ = 0, bytes_since_checkpoint_ = 0;
  bool is_over_budget_ = false;
  uint32_t next_phase_ = 0;
  std::vector<uint32_t> blobs_in_use_;
  uint64_t links_ = 0, foreign_loads_ = 0;
};

}  // namespace heapstress
