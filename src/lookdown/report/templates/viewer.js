// The controls. Names reach the page only as text nodes.

const REDRAW_AFTER = 80; // milliseconds between choices of what to draw, while the view moves

const byId = (id) => document.getElementById(id);
const number = (value, digits = 0) => value.toLocaleString("en", { maximumFractionDigits: digits });
const objects = (count) => `${number(count)} object${count === 1 ? "" : "s"}`;
const sum = (values) => values.reduce((total, value) => total + value, 0);
function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

const { classes, scenes } = JSON.parse(byId("data").textContent);
const map = new SceneMap(classes.map(({ colour }) => colour));
const enabled = classes.map(() => true);
let scene, lowest = 0, selected = -1, pending = null;

const wanted = (i) => scene.score[i] >= lowest && enabled[scene.label[i]];
const ownObjects = (one) => one.score.length - one.owners.length; // the rest count for an adjoining image

function countByClass(one) {
  const counts = classes.map(() => 0), { score, label } = one;
  for (let i = ownObjects(one) - 1; i >= 0; i--) if (score[i] >= lowest) counts[label[i]]++;
  return counts;
}

function redraw() {
  pending ??= setTimeout(() => {
    map.chooseLevels();
    const dots = map.draw(wanted, selected), percent = 100 * map.view.zoom;
    byId("view").textContent = `${number(percent, percent < 10 ? 1 : 0)}%${dots ? " · zoom in to see outlines" : ""}`;
    pending = null;
  }, REDRAW_AFTER);
}

// After a change of the slider, the classes or the image.
function filter() {
  const { valueAsNumber: cut, min } = byId("score");
  lowest = cut > min ? cut : 0; // the slider's end is rounded, and hides nothing
  byId("cut").value = cut.toFixed(2);
  const counts = scenes.map(countByClass), here = counts[scenes.indexOf(scene)];
  const shown = counts.map((row) => sum(row.filter((_, label) => enabled[label])));
  classes.forEach(({ row, box, count }, label) => {
    const all = sum(counts.map((one) => one[label]));
    count.textContent = scenes.length > 1 ? `${number(here[label])} / ${number(all)}` : number(all);
    box.checked = enabled[label];
    row.classList.toggle("empty", !here[label]);
  });
  scenes.forEach((one, index) => (one.option.text = `${one.name} (${number(shown[index])})`));
  const held = sum(scenes.map(ownObjects)), part = sum(shown) < held ? `${number(sum(shown))} of ` : "";
  const local = scenes.length > 1 ? `, ${number(shown[scenes.indexOf(scene)])} in this image` : "";
  byId("total").textContent = held ? part + objects(held) + local : "No objects found";
  select(selected >= 0 && wanted(selected) ? selected : -1);
}

function details(i) {
  const { units, east, north } = scene, unit = { m: "m", px: "pixels", grid: "map units" }[units];
  const size = (value) => value.toLocaleString("en", { maximumSignificantDigits: 3 });
  return {
    Class: classes[scene.label[i]].name,
    Score: scene.score[i].toFixed(3),
    Size: `${size(scene.length[i])} × ${size(scene.width[i])} ${unit}`,
    Orientation: `${number(scene.orientation[i])}° from ${units === "m" ? "north" : "the top"}`,
    "Lat, lon": units === "m" && `${north[i].toFixed(6)}, ${east[i].toFixed(6)}`,
    "Map x, y": units === "grid" && `${east[i]}, ${north[i]}`,
    "Pixel x, y": `${scene.pixel_x[i].toFixed(1)}, ${scene.pixel_y[i].toFixed(1)}`,
    "Counted in": scene.owners[i - ownObjects(scene)],
  };
}

function select(i) {
  selected = i;
  const rows = i < 0 ? [] : Object.entries(details(i)).filter(([, text]) => text);
  byId("details").replaceChildren(...rows.flatMap(([name, text]) => [make("dt", {}, name), make("dd", {}, text)]));
  byId("details").hidden = i < 0;
  redraw();
}

function openScene(index) {
  [scene, selected, byId("scenes").selectedIndex] = [scenes[index], -1, index];
  map.open(scene, JSON.parse(byId(`imagery-${index}`).textContent));
  filter();
}

// Goes to the next or the previous object that is shown: by falling score, image after image.
function visit(step) {
  let index = scenes.indexOf(scene), i = selected;
  for (let tried = 0; tried <= scenes.length; tried++) {
    const one = scenes[index], count = ownObjects(one);
    for (i = i < 0 || i >= count ? (step > 0 ? 0 : count - 1) : i + step; i >= 0 && i < count; i += step) {
      if (one.score[i] < lowest || !enabled[one.label[i]]) continue;
      if (one !== scene) openScene(index);
      map.look(one.pixel_x[i], one.pixel_y[i], Math.min(4, Math.min(...map.size) / 4 / Math.max(one.w[i], one.h[i])));
      return select(i);
    }
    [index, i] = [(index + step + scenes.length) % scenes.length, -1];
  }
}

function enable(choose) {
  classes.forEach((_, label) => (enabled[label] = choose(label)));
  filter();
}

async function start() {
  const totals = scenes.map(countByClass).reduce((all, row) => all.map((count, label) => count + row[label]));
  classes.forEach((one, label) => {
    const toggle = () => enable((other) => (other === label ? one.box.checked : enabled[other]));
    one.box = make("input", { type: "checkbox", onchange: toggle });
    one.box.style.accentColor = map.colours[label];
    one.count = make("span", { className: "count" });
    const only = make("button", { onclick: () => enable((other) => other === label) }, "only");
    one.row = make("label", {}, one.box, make("span", { className: "name" }, one.name), only, one.count);
  });
  const commonestFirst = [...classes.keys()].sort((a, b) => totals[b] - totals[a]);
  byId("classes").append(...commonestFirst.map((label) => classes[label].row));
  byId("scenes").append(...scenes.map((one) => (one.option = make("option"))));
  Object.assign(byId("scenes"), { hidden: scenes.length < 2, size: Math.min(scenes.length, 8) });

  await map.attach(byId("map"), redraw, (x, y) => select(map.objectAt(x, y, wanted)));
  byId("scenes").onchange = ({ target }) => openScene(target.selectedIndex);
  byId("score").oninput = filter;
  const buttons = {
    all: () => enable(() => true), none: () => enable(() => false),
    closer: () => map.zoomBy(2), farther: () => map.zoomBy(0.5), fit: () => map.fit(),
    next: () => visit(1), previous: () => visit(-1),
  };
  for (const [id, action] of Object.entries(buttons)) byId(id).onclick = action;
  openScene(Math.max(0, scenes.findIndex(ownObjects)));
}

start();
