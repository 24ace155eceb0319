#include "harness/trace/event_types.hpp"

#include <algorithm>
#include <initializer_list>

namespace heapstress {
namespace {

using enum FieldKind;

// These tables are literals, and so cost nothing until a type is looked up.
struct FieldRow {
  const char* name;
  FieldKind kind;
  const char* struct_name = nullptr;
};

struct TypeRow {
  std::string_view name;
  uint32_t prefix;
  std::initializer_list<FieldRow> fields;
};

constexpr const char* kVirtualSpace = "jdk.types.VirtualSpace";
constexpr const char* kObjectSpace = "jdk.types.ObjectSpace";
constexpr const char* kMetaspaceSizes = "jdk.types.MetaspaceSizes";
constexpr const char* kCopyFailed = "jdk.types.CopyFailed";
constexpr FieldRow kGcId{"gcId", kUnsignedInt};
constexpr FieldRow kWhen{"when", kText};
constexpr FieldRow kName{"name", kText};
constexpr uint32_t kPhase = kHasDuration | kHasThread;

// clang-format off
const std::initializer_list<TypeRow> kStructRows = {
    {kVirtualSpace, 0, {{"start", kAddress}, {"committedEnd", kAddress}, {"committedSize", kBytes},
                        {"reservedEnd", kAddress}, {"reservedSize", kBytes}}},
    {kObjectSpace, 0, {{"start", kAddress}, {"end", kAddress}, {"used", kBytes}, {"size", kBytes}}},
    {kMetaspaceSizes, 0, {{"committed", kBytes}, {"used", kBytes}, {"reserved", kBytes}}},
    {kCopyFailed, 0, {{"objectCount", kUnsignedLong}, {"firstSize", kBytes}, {"smallestSize", kBytes},
                      {"totalSize", kBytes}}},
};

const std::initializer_list<FieldRow> kMetaspaceFailureFields = {
    {"classLoader", kClassLoader}, {"hiddenClassLoader", kBoolean}, {"size", kBytes}, {"metadataType", kText},
    {"metaspaceObjectType", kText}};

const std::initializer_list<TypeRow> kEventRows = {
    {"jdk.GarbageCollection", kHasDuration,
     {kGcId, kName, {"cause", kText}, {"sumOfPauses", kTicks}, {"longestPause", kTicks}}},
    {"jdk.YoungGarbageCollection", kHasDuration, {kGcId, {"tenuringThreshold", kUnsignedInt}}},
    {"jdk.OldGarbageCollection", kHasDuration, {kGcId}},
    {"jdk.G1GarbageCollection", kHasDuration, {kGcId, {"type", kText}}},
    {"jdk.GCPhasePause", kPhase, {kGcId, kName}},
    {"jdk.GCPhasePauseLevel1", kPhase, {kGcId, kName}},
    {"jdk.GCPhaseConcurrent", kPhase, {kGcId, kName}},
    {"jdk.GCPhaseParallel", kPhase, {kGcId, {"gcWorkerId", kUnsignedInt}, kName}},
    {"jdk.GCHeapSummary", 0, {kGcId, kWhen, {"heapSpace", kStruct, kVirtualSpace}, {"heapUsed", kBytes}}},
    {"jdk.G1HeapSummary", 0,
     {kGcId, kWhen, {"edenUsedSize", kBytes}, {"edenTotalSize", kBytes}, {"survivorUsedSize", kBytes},
      {"numberOfRegions", kUnsignedInt}}},
    {"jdk.PSHeapSummary", 0,
     {kGcId, kWhen, {"oldSpace", kStruct, kVirtualSpace}, {"oldObjectSpace", kStruct, kObjectSpace},
      {"youngSpace", kStruct, kVirtualSpace}, {"edenSpace", kStruct, kObjectSpace},
      {"fromSpace", kStruct, kObjectSpace}, {"toSpace", kStruct, kObjectSpace}}},
    {"jdk.MetaspaceSummary", 0,
     {kGcId, kWhen, {"gcThreshold", kBytes}, {"metaspace", kStruct, kMetaspaceSizes},
      {"dataSpace", kStruct, kMetaspaceSizes}, {"classSpace", kStruct, kMetaspaceSizes}}},
    {"jdk.MetaspaceGCThreshold", 0, {{"oldValue", kBytes}, {"newValue", kBytes}, {"updater", kText}}},
    {"jdk.MetaspaceAllocationFailure", kHasStack, kMetaspaceFailureFields},
    {"jdk.MetaspaceOOM", kHasStack, kMetaspaceFailureFields},
    {"jdk.AllocationRequiringGC", kHasThread | kHasStack, {kGcId, {"size", kBytes}}},
    {"jdk.G1MMU", 0,
     {kGcId, {"timeSlice", kMilliseconds}, {"gcTime", kMilliseconds}, {"pauseTarget", kMilliseconds}}},
    {"jdk.EvacuationFailed", 0, {kGcId, {"evacuationFailed", kStruct, kCopyFailed}}},
    {"jdk.PromotionFailed", 0, {kGcId, {"promotionFailed", kStruct, kCopyFailed}, {"thread", kThread}}},
    {"jdk.EvacuationInformation", 0,
     {kGcId, {"cSetRegions", kUnsignedInt}, {"cSetUsedBefore", kBytes}, {"cSetUsedAfter", kBytes},
      {"allocationRegions", kUnsignedInt}, {"allocationRegionsUsedBefore", kBytes},
      {"allocationRegionsUsedAfter", kBytes}, {"bytesCopied", kBytes}, {"regionsFreed", kUnsignedInt}}},
    {"jdk.G1HeapRegionTypeChange", 0,
     {{"index", kUnsignedInt}, {"from", kText}, {"to", kText}, {"start", kAddress}, {"used", kBytes}}},
    {"jdk.TenuringDistribution", 0, {kGcId, {"age", kUnsignedInt}, {"size", kBytes}}},
    {"jdk.ObjectAllocationOutsideTLAB", kHasThread | kHasStack,
     {{"objectClass", kClass}, {"allocationSize", kBytes}}},
    {"jdk.CodeCacheFull", kHasThread,
     {{"codeBlobType", kText}, {"startAddress", kAddress}, {"commitedTopAddress", kAddress},
      {"reservedTopAddress", kAddress}, {"entryCount", kInt}, {"methodCount", kInt}, {"adaptorCount", kInt},
      {"unallocatedCapacity", kBytes}, {"fullCount", kInt}, {"codeCacheMaxCapacity", kBytes}}},
    {"jdk.GCReferenceStatistics", 0, {kGcId, {"type", kText}, {"count", kUnsignedLong}}},
    {"jdk.GCConfiguration", 0,
     {{"youngCollector", kText}, {"oldCollector", kText}, {"parallelGCThreads", kUnsignedInt},
      {"concurrentGCThreads", kUnsignedInt}, {"usesDynamicGCThreads", kBoolean},
      {"isExplicitGCConcurrent", kBoolean}, {"isExplicitGCDisabled", kBoolean}, {"pauseTarget", kMilliseconds},
      {"gcTimeRatio", kUnsignedInt}}},
    {"jdk.GCHeapConfiguration", 0,
     {{"minSize", kBytes}, {"maxSize", kBytes}, {"initialSize", kBytes}, {"usesCompressedOops", kBoolean},
      {"compressedOopsMode", kText}, {"objectAlignment", kBytes}, {"heapAddressBits", kUnsignedByte}}},
    {kEventsDroppedType, 0, {{"count", kUnsignedLong}}},
};
// clang-format on

template <typename Types>
auto find_by_name(const Types& types, std::string_view name) {
  const auto found = std::ranges::find_if(types, [&](const auto& type) { return type.name == name; });
  return found == types.end() ? nullptr : &*found;
}

struct Catalogue {
  Catalogue() {
    for (const TypeRow& row : kStructRows) structs.push_back({std::string(row.name), fields_of(row)});
    for (const TypeRow& row : kEventRows)
      events.push_back({std::string(row.name), row.prefix, fields_of(row)});
  }

  std::vector<FieldType> fields_of(const TypeRow& row) const {
    std::vector<FieldType> fields;
    for (const FieldRow& field : row.fields) {
      fields.push_back(
          {field.name, field.kind, field.struct_name ? find_by_name(structs, field.struct_name) : nullptr});
    }
    return fields;
  }

  std::vector<StructType> structs;
  std::vector<EventType> events;
};

}  // namespace

const EventType* find_event_type(std::string_view name) {
  // Never destroyed, as the event thread may outlive main.
  static const Catalogue& catalogue = *new Catalogue;
  return find_by_name(catalogue.events, name);
}

bool event_type_has_stack(std::string_view name) noexcept {
  const TypeRow* row = find_by_name(kEventRows, name);
  return row != nullptr && (row->prefix & kHasStack) != 0;
}

}  // namespace heapstress
