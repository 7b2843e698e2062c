/* global byId, element, fill, colourOf, percent, seconds */
/* exported drawOverlay */

const RING_RADIUS = 112;
const LABELLED_NODES_MAX = 48;

function placeNodes(agents) {
  const evenRadius = Math.min(13, 1.8 * RING_RADIUS / agents.length);
  return agents.map((agent, index) => {
    const angle = 2 * Math.PI * index / agents.length;
    const scale = agent.up ? Math.sqrt(agent.share * agents.length) : 0.8;
    const [across, down] = [Math.sin(angle), -Math.cos(angle)];
    const radius = Math.max(1.5, evenRadius * Math.min(scale, 1.7));
    return {agent, across, down, radius, x: RING_RADIUS * across, y: RING_RADIUS * down};
  });
}

// Each link bends to its own side, so that the two directions of a pair stay apart.
function linkShape(from, to, roundTrip) {
  const bend = {x: (from.x + to.x) / 2 - (to.y - from.y) / 9, y: (from.y + to.y) / 2 + (to.x - from.x) / 9};
  const onRim = node => {
    const part = (node.radius + 1) / Math.hypot(bend.x - node.x, bend.y - node.y);
    return `${node.x + part * (bend.x - node.x)},${node.y + part * (bend.y - node.y)}`;
  };
  const about = `${from.agent.name} to ${to.agent.name}${roundTrip === null ? '' : `: ${seconds(roundTrip)}`}`;
  return element('path', {d: `M${onRim(from)} Q${bend.x},${bend.y} ${onRim(to)}`}, element('title', {}, about));
}

function nodeShape(node, index, nodes) {
  const {agent, across, down, radius} = node;
  const shape = element(
    'g', {class: agent.state},
    element('title', {}, `${agent.name}: ${agent.up ? `${agent.state}, ${percent(agent.share)}` : agent.trouble}`),
    element('circle', {cx: node.x, cy: node.y, r: radius, fill: colourOf(index)}));
  if (nodes.length > LABELLED_NODES_MAX) return shape;
  const anchor = Math.abs(across) < 0.1 ? 'middle' : ['end', 'start'][Number(across > 0)];
  const place = {x: node.x + (radius + 4) * across, y: node.y + (radius + 9) * down, 'text-anchor': anchor};
  shape.append(element('text', place, agent.label));
  return shape;
}

function drawOverlay(agents) {
  const nodes = placeNodes(agents);
  const named = new Map(nodes.map(node => [node.agent.name, node]));
  const links = nodes.flatMap(from => from.agent.links
    .filter(link => named.has(link.to))
    .map(link => linkShape(from, named.get(link.to), link.round_trip)));
  byId('links').classList.toggle('many', links.length > 60);
  fill(byId('links'), links);
  fill(byId('nodes'), nodes.map(nodeShape));
}
