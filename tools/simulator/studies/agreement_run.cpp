#include "tools/simulator/studies/agreement_run.hpp"

#include <algorithm>
#include <memory>
#include <utility>

#include "consensus/repeats.hpp"

namespace prorata::simulator {

class AgreementRun::State {
 public:
  State(const AgreementRun& run, std::span<const Stake> stakes, Random& random) : run_(run), random_(random) {
    for (std::size_t agent = 0; agent < stakes.size(); ++agent) {
      const std::size_t out_degree = run.links_[agent].size();
      const Position position{.in_degree = run.in_degrees_[agent], .out_degree = out_degree, .diameter = run.diameter_};
      agents_.push_back({.filling = WaterFilling(position, stakes[agent], run.tolerance_),
                         .is_on_its_way = std::vector<bool>(out_degree)});
    }
  }

  Agreed run() {
    for (std::size_t agent = 0; agent < agents_.size(); ++agent) step(agent);
    while (settled_ < agents_.size() && agreed_.rounds <= rounds_max) {
      const std::optional<Event> event = timeline_.next(horizon);
      if (!event) break;
      Member& member = agents_[event->link.to];
      if (event->sent) {
        member.filling.receive(event->link.in_link, event->sent->pass, event->sent->push);
      } else {
        member.has_alarm = false;
      }
      step(event->link.to);
    }
    if (settled_ < agents_.size()) return agreed_;
    agreed_.seconds = to_seconds(timeline_.now());
    for (const Member& member : agents_) agreed_.claims.push_back(member.filling.claim().value_or(Claim{}).work);
    return agreed_;
  }

 private:
  static constexpr Duration horizon = 24h;

  struct Sent {
    std::uint64_t pass = 0;
    Push push;
  };

  struct Event {
    Link link;
    std::shared_ptr<const Sent> sent;  // none: an alarm for `link.to`
  };

  struct Member {
    WaterFilling filling;
    std::vector<bool> is_on_its_way;  // by link: `latest` was sent and not lost, so its repeats are only counted
    std::shared_ptr<const Sent> latest{};
    Repeats repeats{};
    std::size_t rounds = 0;
    bool has_alarm = false;
  };

  void step(std::size_t agent) {
    Member& member = agents_[agent];
    bool has_news = false;
    while (member.filling.advance()) has_news = true;
    if (has_news) note_round(agent);
    if (member.repeats.is_due(has_news, Instant(timeline_.now()))) send(agent);
    if (std::exchange(member.has_alarm, true)) return;
    // One alarm per agent keeps the timeline short. News can make a repeat due in push_repeat_min, so it rings by then.
    timeline_.add(std::min(member.repeats.next().time_since_epoch(), timeline_.now() + timing::push_repeat_min),
                  {.link = {.to = static_cast<std::uint32_t>(agent)}, .sent = nullptr});
  }

  void note_round(std::size_t agent) {
    Member& member = agents_[agent];
    const WaterFilling& filling = member.filling;
    const bool is_same_pass = member.latest && member.latest->pass == filling.pass();
    member.rounds += filling.push().round - (is_same_pass ? member.latest->push.round : 0);
    agreed_.rounds = std::max(agreed_.rounds, member.rounds);
    member.latest = std::make_shared<Sent>(Sent{.pass = filling.pass(), .push = filling.push()});
    member.is_on_its_way.assign(member.is_on_its_way.size(), false);
    if (filling.pass() > latest_pass_) {
      latest_pass_ = filling.pass();
      settled_ = 0;
    }
    if (filling.claim() && filling.pass() == latest_pass_) ++settled_;
    if (const std::optional<double> ratio = filling.estimate(); ratio && run_.on_round) {
      const Stake& stake = filling.stake();
      run_.on_round(agent, to_seconds(timeline_.now()), member.rounds,
                    stake.rate * std::max(0.0, *ratio - stake.backlog));
    }
  }

  void send(std::size_t agent) {
    Member& member = agents_[agent];
    const std::vector<Link>& links = run_.links_[agent];
    agreed_.messages += links.size();
    for (std::size_t link = 0; link < links.size(); ++link) {
      if (member.is_on_its_way[link] || random_.chance(run_.network_.loss)) continue;
      member.is_on_its_way[link] = true;
      timeline_.add(timeline_.now() + run_.network_.latency(random_), {.link = links[link], .sent = member.latest});
    }
  }

  const AgreementRun& run_;
  Random& random_;
  std::vector<Member> agents_;
  sim::Timeline<Event> timeline_;
  std::uint64_t latest_pass_ = 0;
  std::size_t settled_ = 0;  // agents that have a claim in latest_pass_
  Agreed agreed_;
};

AgreementRun::AgreementRun(const Overlay& overlay, sim::NetworkConditions network, double tolerance)
    : links_(overlay.links.size()),
      in_degrees_(overlay.links.size()),
      // A generated overlay looks the same from every node, so one node's eccentricity is the diameter.
      diameter_(overlay.kind == OverlayKind::custom ? prorata::diameter(overlay.links)
                                                    : eccentricity(overlay.links, 0)),
      network_(network),
      tolerance_(tolerance) {
  for (std::size_t from = 0; from < links_.size(); ++from) {
    for (const std::size_t to : overlay.links[from])
      links_[from].push_back(
          {.to = static_cast<std::uint32_t>(to), .in_link = static_cast<std::uint32_t>(in_degrees_[to]++)});
  }
}

Agreed AgreementRun::run(std::span<const Stake> stakes, Random& random) const {
  return State(*this, stakes, random).run();
}

std::vector<double> exact_claims(std::span<const Stake> stakes) {
  std::vector<Stake> by_backlog(stakes.begin(), stakes.end());
  std::ranges::sort(by_backlog, {}, &Stake::backlog);
  double work = 0;
  for (const Stake& stake : stakes) work += stake.demand;
  double rate = 0;
  for (const Stake& stake : by_backlog) {
    if (rate > 0 && work / rate <= stake.backlog) break;
    work += stake.rate * stake.backlog;
    rate += stake.rate;
  }
  std::vector<double> claims(stakes.size());
  std::ranges::transform(stakes, claims.begin(),
                         [&](const Stake& stake) { return stake.rate * std::max(0.0, (work / rate) - stake.backlog); });
  return claims;
}

}  // namespace prorata::simulator
