#include "wire/codec.hpp"
#include "wire/fields.hpp"

namespace prorata {
namespace {

using fields::write;

void write(const Gossip& gossip, proto::Gossip* out) {
  write(gossip.view, out->mutable_view());
  if (gossip.job) write(*gossip.job, out->mutable_job());
  out->set_pass(gossip.pass);
  const Push& push = gossip.push;
  out->set_round(push.round);
  out->set_work(push.total.work);
  out->set_rate(push.total.rate);
  out->set_demand(push.total.demand);
  out->set_window(push.window);
  out->set_hops(push.hops);
  out->set_lo(push.range.lo);
  out->set_hi(push.range.hi);
  out->set_settled(push.settled);
}

void write(const BlockTimes& times, proto::BlockTimes* out) {
  out->set_count(times.count);
  out->set_q1(times.q1);
  out->set_median(times.median);
  out->set_q3(times.q3);
  out->set_max(times.max);
  out->set_outliers(times.outliers);
  out->set_rows(times.rows);
  out->set_batch_rows(times.batch_rows);
  out->mutable_quantiles()->Assign(times.quantiles.begin(), times.quantiles.end());
}

void write(const Status& status, proto::Status* out) {
  write(status.request, out->mutable_request());
  write(status.view, out->mutable_view());
  out->mutable_members()->Assign(status.members.begin(), status.members.end());
  out->set_pass(status.pass);
  out->set_rounds(status.rounds);
  out->set_settled(status.settled);
  out->set_capacity(status.capacity);
  out->set_share(status.share);
  out->set_backlog(status.backlog);
  out->set_memory_budget(status.memory_budget);
  out->set_memory_used(status.memory_used);
  out->set_room(status.room);
  out->set_excess_bytes(status.excess_bytes);
  out->set_threads(status.threads);
  out->set_jobs(status.jobs);
  out->set_rejected_messages(status.rejected_messages);
  out->set_kernel(status.kernel);
  out->set_simd(status.simd);
  out->set_device(status.device);
  out->set_device_name(status.device_name);
  out->set_file_digest(status.file_digest);
  out->set_keys_digest(status.keys_digest);
  out->mutable_start_digests()->Assign(status.start_digests.begin(), status.start_digests.end());
  write(status.block_times, out->mutable_block_times());
  out->mutable_lacking()->Assign(status.lacking.begin(), status.lacking.end());
  out->set_disk_trouble(status.disk_trouble);
  out->set_storing(static_cast<std::uint32_t>(status.storing));
  out->set_has_uploads(status.has_uploads);
  out->set_has_prepared(status.has_prepared);
  out->set_has_state_directory(status.has_state_directory);
}

void write(const Receipt& receipt, proto::Receipt* out) {
  write(receipt.job, out->mutable_job());
  out->set_sequence(receipt.sequence);
  out->set_acknowledged(receipt.acknowledged);
  write(receipt.progress.arrived, out->mutable_arrived());
  out->set_elapsed(receipt.progress.elapsed);
  out->set_wanted(static_cast<std::uint32_t>(receipt.progress.wanted));
  std::vector<bool> lost;
  for (const Pace& pace : receipt.progress.paces) {
    out->add_since(pace.since);
    out->add_per_block(pace.per_block);
    out->add_overdue(pace.overdue);
    lost.push_back(pace.lost);
  }
  write(lost, out->mutable_lost());
  out->mutable_damaged()->Assign(receipt.progress.damaged.begin(), receipt.progress.damaged.end());
}

void write(const SourcePart& source, proto::SourcePart* out) {
  write(source.part, out->mutable_part());
  write(source.surviving.layout, out->mutable_layout());
  write(source.surviving.held, out->mutable_held());
  out->mutable_holders()->Assign(source.holders.begin(), source.holders.end());
  out->set_precision(static_cast<std::uint32_t>(source.precision));
  out->set_depth(source.depth);
  write(source.packing, out->mutable_packing());
}

void write(const Listed& listed, proto::Listed* out) {
  write(listed.entry, out->mutable_entry());
  if (listed.moved) out->set_moved(*listed.moved);
  for (const std::vector<bool>& stripes : listed.stripes) write(stripes, out->add_stripes());
}

void write(const CallTag& call, proto::Call* out) {
  out->set_time(call.time);
  out->set_title(call.title);
  out->set_elapsed(static_cast<float>(call.elapsed));
  out->set_work(static_cast<float>(call.work));
}

auto* write_transfer(const auto& transfer, auto* out) {
  write(transfer.job, out->mutable_job());
  out->set_sequence(transfer.sequence);
  for (const Piece& piece : transfer.pieces) {
    out->add_pieces(piece.object);
    out->add_pieces(piece.index);
  }
  return out;
}

void write_ranges(std::span<const RowRange> ranges, google::protobuf::RepeatedField<std::uint64_t>* out) {
  for (const RowRange range : ranges) {
    out->Add(range.first);
    out->Add(range.count);
  }
}

struct SpecWriter {
  proto::Open& open;

  void operator()(const MultiplySpec& spec) const {
    proto::MultiplySpec* out = open.mutable_multiply();
    if (const auto* part = std::get_if<Stamp>(&spec.blocks)) write(*part, out->mutable_stored());
    if (const auto* shape = std::get_if<ShardShape>(&spec.blocks)) write(*shape, out->mutable_shape());
    out->set_x_bytes(spec.x_bytes);
    out->set_arithmetic(static_cast<std::uint32_t>(spec.arithmetic));
    if (!spec.upstream) return;
    out->set_upstream(spec.upstream->name);
    out->set_patience(spec.upstream->patience);
  }

  void operator()(const TransposeSpec& spec) const {
    proto::TransposeSpec* out = open.mutable_transpose();
    write(spec.blocks, out->mutable_blocks());
    for (const std::vector<BlockId>& group : spec.groups)
      out->add_groups()->mutable_blocks()->Assign(group.begin(), group.end());
    out->set_weights_bytes(spec.weights_bytes);
    out->set_arithmetic(static_cast<std::uint32_t>(spec.arithmetic));
  }
  void operator()(const UploadSpec& spec) const {
    write(spec.blocks, open.mutable_upload()->mutable_blocks());
    open.mutable_upload()->set_manifest_bytes(spec.manifest_bytes);
    open.mutable_upload()->set_is_last(spec.is_last);
    if (spec.continues) write(*spec.continues, open.mutable_upload()->mutable_continues());
  }

  void operator()(const RelayoutSpec& spec) const {
    write(spec.blocks, open.mutable_relayout()->mutable_blocks());
    write(spec.source, open.mutable_relayout()->mutable_source());
    open.mutable_relayout()->set_manifest_bytes(spec.manifest_bytes);
  }

  void operator()(const SummaSpec& spec) const {
    proto::SummaSpec* out = open.mutable_summa();
    write(spec.blocks, out->mutable_blocks());
    write(spec.source, out->mutable_source());
    out->set_inputs_bytes(spec.inputs_bytes);
    out->mutable_ring()->Assign(spec.ring.begin(), spec.ring.end());
    out->set_panel_blocks(spec.panel_blocks);
  }
};

struct BodyWriter {
  proto::Header& header;

  void operator()(const Heartbeat& heartbeat) const {
    proto::Heartbeat* out = header.mutable_heartbeat();
    const Beat& beat = heartbeat.beat;
    out->set_address(beat.sender.address);
    write(beat.view, out->mutable_view());
    if (beat.asks) out->set_asks(beat.asks->time_since_epoch().count());
    if (beat.answers) out->set_answers(beat.answers->time_since_epoch().count());
    out->set_peers(beat.peers);
    out->set_roster_digest(beat.roster_digest);
    out->set_is_roll_call(beat.is_roll_call);
    out->set_catalog_digest(heartbeat.catalog_digest);
    if (heartbeat.standing) write(*heartbeat.standing, out->mutable_standing());
  }

  void operator()(const View& view) const {
    proto::View* out = header.mutable_view();
    write(view.id, out->mutable_id());
    for (std::size_t i = 0; i < view.members.size(); ++i) {
      proto::Member* added = out->add_members();
      added->set_name(view.members[i].name);
      added->set_address(view.members[i].address);
      added->set_incarnation(view.members[i].incarnation);
      added->mutable_sends_to()->Assign(view.links[i].begin(), view.links[i].end());
    }
  }

  void operator()(const Gossip& gossip) const { write(gossip, header.mutable_gossip()); }

  void operator()(const Farewell& /*farewell*/) const { header.mutable_farewell(); }

  void operator()(const CatalogDigests& digests) const {
    header.mutable_catalog_digests()->mutable_buckets()->Assign(digests.buckets.begin(), digests.buckets.end());
  }

  void operator()(const CatalogUpdate& update) const {
    proto::CatalogUpdate* out = header.mutable_catalog_update();
    for (const Entry& entry : update.entries) write(entry, out->add_entries());
    out->set_is_catch_up(update.is_catch_up);
  }

  void operator()(const Probe& probe) const { write(probe.request, header.mutable_probe()); }

  void operator()(const Status& status) const { write(status, header.mutable_status()); }

  void operator()(const Inspect& inspect) const {
    proto::Inspect* out = header.mutable_inspect();
    write(inspect.request, out->mutable_request());
    if (inspect.reopen) out->set_reopen(*inspect.reopen);
    out->set_wants_history(inspect.wants_history);
  }

  void operator()(const Drain& drain) const {
    proto::Drain* out = header.mutable_drain();
    write(drain.request, out->mutable_request());
    out->set_node(drain.node);
    out->set_phase(static_cast<std::uint32_t>(drain.phase));
  }

  void operator()(const Inspection& inspection) const {
    proto::Inspection* out = header.mutable_inspection();
    write(inspection.status, out->mutable_status());
    write(inspection.request, out->mutable_status()->mutable_request());
    if (inspection.observations) *out->mutable_observations() = *inspection.observations;
  }

  void operator()(const Echo& echo) const { write(echo.request, header.mutable_echo()); }

  void operator()(const Propose& propose) const {
    proto::Propose* out = header.mutable_propose();
    write(propose.request, out->mutable_request());
    out->set_demand(propose.demand);
    out->set_ignores_backlog(propose.ignores_backlog);
    out->set_is_lasting(propose.is_lasting);
    if (propose.kind) out->set_kind(static_cast<std::uint32_t>(*propose.kind));
    if (!propose.traffic) return;
    out->set_link(propose.traffic->link);
    out->set_upfront_bytes(propose.traffic->upfront_bytes);
    out->set_bytes_per_work(propose.traffic->bytes_per_work);
  }

  void operator()(const Bid& bid) const {
    proto::Bid* out = header.mutable_bid();
    write(bid.request, out->mutable_request());
    write(bid.view, out->mutable_view());
    out->set_members(bid.members);
    out->set_room(bid.room);
    out->set_standing_weight(bid.standing_weight);
    out->set_backlog(bid.backlog);
    out->set_pass(bid.pass);
    out->set_rate(bid.rate);
    out->set_storing(static_cast<std::uint32_t>(bid.storing));
    if (bid.finish) out->set_finish(*bid.finish);
    if (!bid.claim) return;
    out->set_claim(bid.claim->work);
    out->set_margin(bid.claim->margin);
  }

  void operator()(const List& list) const {
    write(list.request, header.mutable_list()->mutable_request());
    header.mutable_list()->set_name(list.name);
  }

  void operator()(const Listing& listing) const {
    write(listing.request, header.mutable_listing()->mutable_request());
    for (const Listed& listed : listing.entries) write(listed, header.mutable_listing()->add_entries());
  }

  void operator()(const CommitRequest& request) const {
    proto::CommitRequest* out = header.mutable_commit_request();
    write(request.request, out->mutable_request());
    out->set_phase(static_cast<std::uint32_t>(request.phase));
    write(request.entry, out->mutable_entry());
  }

  void operator()(const CommitReply& reply) const {
    proto::CommitReply* out = header.mutable_commit_reply();
    write(reply.request, out->mutable_request());
    if (reply.current) write(*reply.current, out->mutable_current());
    out->set_has_prepared(reply.has_prepared);
    out->set_is_on_disk(reply.is_on_disk);
    out->set_disk_trouble(reply.disk_trouble);
    out->set_has_upload(reply.has_upload);
    out->set_remembers(reply.remembers);
    out->set_has_leftovers(reply.has_leftovers);
  }

  void operator()(const Open& open) const {
    std::visit(SpecWriter{*header.mutable_open()}, open.spec);
    header.mutable_open()->set_piece_bytes(open.piece_bytes);
    write(open.receipt, header.mutable_open()->mutable_receipt());
    if (open.call) write(*open.call, header.mutable_open()->mutable_call());
    if (!open.previous) return;
    write(open.previous->job, header.mutable_open()->mutable_previous_job());
    header.mutable_open()->set_previous_seconds(static_cast<float>(open.previous->seconds));
  }

  void operator()(const Receipt& receipt) const { write(receipt, header.mutable_receipt()); }

  void operator()(const JobStatus& status) const {
    proto::JobStatus* out = header.mutable_job_status();
    write(status.job, out->mutable_job());
    out->set_sequence(status.sequence);
    out->set_is_done(status.is_done);
    out->set_progress(status.progress);
    out->set_has_worked(status.has_worked);
    out->mutable_damaged()->Assign(status.damaged.begin(), status.damaged.end());
  }

  void operator()(const Results& results) const {
    proto::Results* out = write_transfer(results, header.mutable_results());
    out->set_wants_receipt(results.wants_receipt);
    out->set_is_final(results.is_final);
    out->set_computing(static_cast<float>(results.times.computing));
    out->set_awaiting_operands(static_cast<float>(results.times.awaiting_operands));
  }

  void operator()(const Pull& pull) const {
    proto::Pull* out = write_transfer(pull, header.mutable_pull());
    out->set_content(static_cast<std::uint32_t>(pull.content));
    write(pull.owner, out->mutable_owner());
    out->set_piece_bytes(pull.piece_bytes);
  }

  void operator()(const Read& read) const {
    proto::Read* out = header.mutable_read();
    write(read.request, out->mutable_request());
    write(read.part, out->mutable_part());
    out->set_sequence(read.sequence);
    out->set_block(read.block);
    write_ranges(read.rows, out->mutable_rows());
    write_ranges(read.columns, out->mutable_columns());
  }
  void operator()(const Pieces& pieces) const {
    proto::Pieces* out = write_transfer(pieces, header.mutable_pieces());
    out->set_content(static_cast<std::uint32_t>(pieces.content));
    out->set_state(static_cast<std::uint32_t>(pieces.state));
  }

  void operator()(const Close& close) const { write(close.job, header.mutable_close()->mutable_job()); }

  void operator()(const CallEnd& end) const {
    proto::CallEnd* out = header.mutable_call_end();
    write(end.call, out->mutable_call());
    *out->mutable_summary() = *end.summary;
    out->set_is_copy(end.is_copy);
  }

  void operator()(const Refusal& refusal) const {
    proto::Refusal* out = header.mutable_refusal();
    write(refusal.job, out->mutable_job());
    out->set_reason(static_cast<std::uint32_t>(refusal.reason));
    out->set_text(refusal.text);
  }
};

}  // namespace

std::string encode(const Message& message, const std::string& cluster, Integrity integrity) {
  proto::Header header;
  header.set_version(wire_version);
  header.set_cluster(cluster);
  header.set_sender_name(message.sender.name);
  header.set_sender_id(message.sender.id);
  header.set_client(message.sender.client);
  header.set_clock(message.clock);
  header.set_is_for_sink(message.is_for_sink);
  if (!message.payload.empty() && integrity == Integrity::by_hash)
    header.set_payload_hash(hash_of(message.payload.span()));
  std::visit(BodyWriter{header}, message.body);
  return header.SerializeAsString();
}

}  // namespace prorata
