#include "tests/fuzz/targets.hpp"

#include "base/text.hpp"
#include "compute/blocks/sample_work.hpp"
#include "compute/blocks/sparse.hpp"
#include "compute/kernels/elements.hpp"
#include "config/cluster.hpp"
#include "prorata/error.hpp"
#include "tests/fuzz/mutation.hpp"
#include "tests/simulation/invariant_checker.hpp"
#include "tools/simulator/engine/disk.hpp"
#include "tools/simulator/studies/scenario.hpp"
#include "wire/codec.hpp"
#include "wire/manifest.hpp"
#include "wire/net/keys.hpp"

namespace prorata::fuzz {
namespace {

bool run_cluster_file(std::string_view input) {
  return accepts([&] {
    const ClusterConfig cluster = parse_cluster(std::string(input), "fuzzed.yaml");
    static_cast<void>(cluster.digest());
    test::demand(!find_gap(cluster.overlay.links), "an overlay with a gap was accepted");
    cluster.require_consent_to_exposure();
  });
}

std::vector<std::string> cluster_file_seeds() {
  return {
      "name: lab\nkeys: keys/\ntolerate: 2\nrepair_after: 5 min\noverlay: ring\nx-all: &all {threads: 2, memory: "
      "8GiB}\n"
      "nodes:\n- {<<: *all, name: a, address: a.lab:1, listen: 0.0.0.0:1, capacity: 1.5 TFLOP/s, ssh: me@a}\n"
      "- name: \"b\\u00e9\"\n  address: '[::1]:2'\n  cpu_limit: 50%\n  metrics: localhost:9\n",
      R"({"insecure": true, "nodes": [{"name": "a", "address": "1.2.3.4:5", "sends_to": ["b"]},
              {"name": "b", "address": "b:5", "sends_to": "a"}]})"};
}

bool run_scenario(std::string_view input) {
  return accepts([&] {
    for (const simulator::Case& setting : simulator::parse_scenario(std::string(input), "").cases) {
      const double mean = setting.group(0).durations.at(0.5).mean();
      test::demand(!setting.job || (mean > 0 && mean < infinity), "a node has no speed");
    }
  });
}

std::vector<std::string> scenario_seeds() {
  return {
      "title: t\nseed: 2\ncapacity: 4\ndemand: 5\ntolerance: 1%\noverlay: ring\nlinks: {delay: 1ms, jitter: 2us, loss: "
      "30%}\n"
      "cases: [{label: a, nodes: [{count: 3, load: 1, backlog: 2s}]}, {label: b, nodes: [{name: x}]}]\n",
      "job: {rows: [5, 9], depth: 2, columns: 3, stored: false}\nlinks: {bandwidth: 1Gbit/s}\nrepetitions: 2\n"
      "arrivals: [{jobs: 2, interval: 1s}]\nfaults: [{kind: slow, node: a-1, at: 1s, for: 2s, speed: 0.5}]\n"
      "schemes: [checksum-grid, {name: spinner, k: 2, subtasks: 3}, {name: prorata, tolerate: 2, label: p}]\nnodes:\n"
      "- {name: a, count: 2, durations: {model: empirical, quantiles: {0: 1s, 80%: 2s, 1: 9s}, outliers: no}}\n"
      "- {count: 2, durations: {model: shifted-exponential, time: [1s, 2s], tail: 5%, drawn: per-block, rows: 2}}\n"};
}

bool run_key_file(std::string_view input) {
  return accepts([&] { static_cast<void>(parse_key_file(input, Half::public_key)); }) ||
         accepts([&] { static_cast<void>(KeyPair::from_secret(parse_key_file(input, Half::secret_key).key)); });
}

std::vector<std::string> key_file_seeds() {
  const Key key(40, '1');
  return {format_key_file({key}, Half::public_key), format_key_file({key, true}, Half::public_key),
          format_key_file({key}, Half::secret_key)};
}

// Three bytes of format, and a block. The kernels must stay within their operands even if it is not valid.
bool run_sparse_block(std::string_view input) {
  if (input.size() < 3 + SparseBlock::alignment) return false;
  const auto byte = [&](std::size_t at) -> std::size_t { return static_cast<unsigned char>(input[at]); };
  const Bytes block = Bytes::allocate((input.size() - 3) / SparseBlock::alignment * SparseBlock::alignment);
  std::ranges::copy(std::as_bytes(std::span(input)).subspan(3, block.size()), block.data());
  const BlockFormat format{static_cast<Storage>(byte(0) % 5), 1 + byte(1), 1 + byte(2), 0, block.size()};
  const bool is_valid = format.kind().is_valid(format, block);
  if (format.rows * SparseBlock::index_bytes > block.size()) return false;  // which no valid layout has
  const std::size_t width = 1 + (byte(0) / 5);
  const Precision precision = byte(2) % 2 == 0 ? Precision::float64 : Precision::float32;
  multiply({.blocks = {block},
            .format = format,
            .x = zero_matrix(precision, format.columns, width),
            .result = zero_matrix(precision, format.rows, width),
            .heights = {format.rows}});
  multiply({.blocks = {block},
            .format = format,
            .x = zero_matrix(precision, format.rows, width),
            .result = zero_matrix(Precision::float64, format.columns, width),
            .is_transposed = true,
            .heights = {format.rows}});
  const std::array rows{RowRange{format.rows / 2, divide_up(format.rows, 2)}};
  const std::array columns{RowRange{0, divide_up(format.columns, 2)}};
  if (!is_valid) return false;
  const Bytes selected = format.kind().select(format, block, rows, columns);
  test::demand(format.kind().is_selection(format, selected, count_in(rows), count_in(columns)),
               "a selection from a valid block was not valid");
  return true;
}

std::vector<std::string> sparse_block_seeds() {
  std::vector<std::string> seeds;
  for (const Storage storage : {Storage::float64, Storage::float16, Storage::int8}) {
    const Batch sample = sample_sparse_batch(storage, Precision::float64, 6, 20, 1, 3);
    seeds.push_back(std::string{static_cast<char>(storage), 5, 19}.append(sample.blocks.front().text()));
  }
  return seeds;
}

// Its hash keeps the sink's target from reaching it with anything new.
bool run_manifest(std::string_view input) {
  try {
    static_cast<void>(encode_manifest(decode_manifest(std::as_bytes(std::span(input)))));
    return true;
  } catch (const Malformed&) {
    return false;
  }
}

std::vector<std::string> manifest_seeds() {
  Manifest manifest;
  manifest.layout = {.rows = 2, .block_rows = 1, .code = {.k = 1, .r = 1}, .holders = 2, .holder_of = {0, 1, 1, 0}};
  manifest.metadata.exponents = {3, all_zero};
  manifest.metadata.checksums.resize(2);
  manifest.metadata.special_entries = {{.row = 1, .column = 1, .value = infinity}};
  Manifest sparse = manifest;
  sparse.layout.sparse_bytes = 16;
  sparse.layout.row_ends = {1, 2};
  sparse.metadata.subrows.continued = {1};
  return {std::string(encode_manifest(manifest).text()), std::string(encode_manifest(sparse).text())};
}

// A record's body, which is sealed here, since no fuzzer would find its checksum.
bool run_state_file(std::string_view input) {
  sim::Disk disk;
  const std::string sealed(seal(input).text());
  disk.files["0.entry"] = input;  // unreadable, so that blocks are loaded whoever names them
  try {
    disk.files[entry_file(decode_entry(input))] = sealed;
  } catch (const Malformed&) {
    disk.files["1.entry"] = sealed;
  }
  try {
    const ShardHead head = decode_shard_head(input);
    if (head.shape.bytes() < mebibyte) disk.files[shard_file(head.part)] = sealed + std::string(64, '\0');
  } catch (const Malformed&) {
    disk.files["1.blocks"] = sealed;
  }
  const Restored restored = disk.load();
  for (const std::string& complaint : restored.complaints)
    test::demand(printable(complaint) == complaint, "a complaint let the input's bytes through");
  return !restored.entries.empty() || !restored.shards.empty();
}

std::vector<std::string> state_file_seeds() {
  const Layout layout{.rows = 2, .block_rows = 1, .code = {.k = 1, .r = 1}, .holders = 2, .holder_of = {0, 1, 1, 0}};
  const ShardShape shape{.layout = layout, .depth = 2};
  const Part part{.id = {1, 2}, .manifest_bytes = 3, .code = layout.code, .holders = {"a", "b"}, .shares = {0.5, 0.5}};
  return {encode(Entry{.name = "A", .version = {2, 2}, .rows = 2, .columns = 2, .parts = {part}}),
          encode(ShardHead{.part = part.id, .shape = shape, .manifest = {}, .hashes = {1, 2}})};
}

}  // namespace

bool accepts(const std::function<void()>& read) {
  try {
    read();
    return true;
  } catch (const InputError& error) {
    test::demand(printable(error.what()) == error.what(), "an error let the input's bytes through");
    return false;
  }
}

const std::map<std::string, Target>& targets() {
  static const std::map<std::string, Target> all{{"agent", {run_agent, agent_seeds, mutate_messages}},
                                                 {"sink", {run_sink, sink_seeds, mutate_messages}},
                                                 {"manifest", {run_manifest, manifest_seeds, mutate_field}},
                                                 {"cluster_file", {run_cluster_file, cluster_file_seeds}},
                                                 {"scenario", {run_scenario, scenario_seeds}},
                                                 {"state_file", {run_state_file, state_file_seeds}},
                                                 {"key_file", {run_key_file, key_file_seeds}},
                                                 {"npz", {run_npz, npz_seeds}},
                                                 {"archive", {run_archive, archive_seeds}},
                                                 {"segments", {run_segments, segments_seeds}},
                                                 {"sparse_block", {run_sparse_block, sparse_block_seeds}},
                                                 {"matrix_file", {run_matrix_file, matrix_file_seeds}}};
  return all;
}

}  // namespace prorata::fuzz
