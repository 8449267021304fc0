// The map, in an image's pixels with y down. BokehJS draws it, and handles the mouse and touch.

const { ndarray } = Bokeh.require("core/util/ndarray");

const MOST_OUTLINES = 2000; // with more objects in view, each is a dot, which keeps a frame's cost bounded
const MOST_THICK_OUTLINES = 300; // without a GPU, lines of one pixel are several times faster
const SMALLEST_OUTLINE = 5; // screen pixels
const MARGIN = 100; // screen pixels drawn around the view, so that a short pan needs no new choice of objects

class SceneMap {
  constructor(colours) {
    this.colours = colours.map((colour) => `rgb(${colour})`);
    this.inks = new Uint32Array(Uint8Array.from(colours.flatMap((colour) => [...colour, 255])).buffer);
    const wheel = new Bokeh.WheelZoomTool({ speed: 1 / 300 });
    const plot = (this.plot = Bokeh.Plotting.figure({
      x_range: [0, 1], y_range: [1, 0], x_axis_type: null, y_axis_type: null,
      sizing_mode: "stretch_both", min_border: 0, lod_threshold: null, context_menu: null,
      background_fill_color: "#14161a", border_fill_color: "#14161a", outline_line_color: null,
      tools: [new Bokeh.PanTool(), wheel], toolbar_location: null,
    }));
    plot.toolbar.active_scroll = wheel;
    const box = { x: [], y: [], width: [], height: [], angle: [], fill_color: null };
    this.area = plot.multi_line({ xs: [], ys: [], line_color: "white", line_width: 2, line_dash: "dashed" });
    this.dots = plot.image_rgba({ image: [], x: [], y: [], dw: [], dh: [] });
    this.outlines = plot.rect({ ...box, line_color: { field: "colour" }, source: { colour: [] } });
    this.mark = plot.rect({ ...box, line_color: "white", line_width: 3 });
    this.levels = [];
  }

  // Calls `moved` when the objects need drawing again, and `clicked` with a place in the image.
  async attach(element, moved, clicked) {
    const { plot } = this;
    await Bokeh.Plotting.show(plot, element);
    plot.on_event("tap", ({ x, y }) => clicked(x, y));
    for (const range of [plot.x_range, plot.y_range]) range.change.connect(() => this.stale && moved());
    this.size = [element.clientWidth, element.clientHeight];
    new ResizeObserver(() => {
      const { x0, y0, x1, y1, zoom } = this.view;
      if (element.clientWidth && element.clientHeight) this.size = [element.clientWidth, element.clientHeight];
      this.look((x0 + x1) / 2, (y0 + y1) / 2, zoom);
    }).observe(element);
  }

  // Its bounds, and its zoom in screen pixels per image pixel.
  get view() {
    const { x_range: x, y_range: y } = this.plot;
    return { x0: x.start, x1: x.end, y0: y.end, y1: y.start, zoom: this.size[0] / (x.end - x.start) };
  }

  get stale() {
    const now = this.view, then = this.drawn ?? now;
    const shift = Math.max(Math.abs(now.x0 - then.x0), Math.abs(now.y0 - then.y0)) * now.zoom;
    return shift > MARGIN / 2 || Math.abs(now.zoom / then.zoom - 1) > 1e-6;
  }

  look(x, y, zoom) {
    const [across, down] = this.size.map((side) => side / zoom / 2);
    this.plot.x_range.setv({ start: x - across, end: x + across });
    this.plot.y_range.setv({ start: y + down, end: y - down });
  }

  zoomBy(factor) {
    const { x0, y0, x1, y1, zoom } = this.view;
    this.look((x0 + x1) / 2, (y0 + y1) / 2, zoom * factor);
  }

  fit() {
    const [x0, y0, x1, y1] = this.scene.window;
    this.look((x0 + x1) / 2, (y0 + y1) / 2, 0.97 * Math.min(this.size[0] / (x1 - x0), this.size[1] / (y1 - y0)));
  }

  // Pieces are [step, x, y, width, height, address], coarsest first. Each level is one layer.
  open(scene, pieces) {
    this.scene = scene;
    this.levels = [...new Set(pieces.map(([step]) => step))].map((step) => {
      const own = pieces.filter((piece) => piece[0] === step);
      const [x, y, w, h, url] = [1, 2, 3, 4, 5].map((field) => own.map((piece) => piece[field]));
      return { step, data: { x, y, w, h, url }, layer: this.plot.image_url({ x: [], y: [], w: [], h: [], url: [] }) };
    });
    this.plot.renderers = [...this.levels.map(({ layer }) => layer), this.area, this.dots, this.outlines, this.mark];
    this.area.data_source.data = { xs: scene.rings.map(([x]) => x), ys: scene.rings.map(([, y]) => y) };
    this.fit();
  }

  // A level is loaded when it is first needed. It is hidden while it is finer than the screen, or lies under two
  // whole levels: one under the top level fills its seams, and shows while that loads.
  chooseLevels() {
    const zoom = this.view.zoom * devicePixelRatio;
    const finest = Math.min(2 ** Math.ceil(Math.log2(0.6 / zoom)), this.levels[0]?.step);
    const coarsest = 2 * Math.max(finest, this.scene.finest_whole_step);
    this.levels.forEach(({ step, data, layer }) => {
      layer.visible = step >= finest && step <= coarsest;
      if (layer.visible && !layer.data_source.data.url.length) layer.data_source.data = data;
    });
  }

  // Draws the objects that pass `wanted` and lie in or near the view. Returns whether they are dots.
  draw(wanted, marked) {
    const { pixel_x: x, pixel_y: y, w, h, label } = this.scene;
    const view = (this.drawn = this.view), margin = MARGIN / view.zoom, seen = [];
    const x0 = view.x0 - margin, x1 = view.x1 + margin, y0 = view.y0 - margin, y1 = view.y1 + margin;
    for (let i = x.length - 1; i >= 0; i--) { // the best scores last, and so on top
      const reach = (w[i] + h[i]) / 2;
      if (x[i] + reach > x0 && x[i] - reach < x1 && y[i] + reach > y0 && y[i] - reach < y1 && wanted(i)) seen.push(i);
    }
    const crowded = seen.length > MOST_OUTLINES;
    this.outlines.glyph.line_width = seen.length > MOST_THICK_OUTLINES ? 1 / devicePixelRatio : 2;
    this.outlines.data_source.data = this.boxes(crowded ? [] : seen, 0);
    this.mark.data_source.data = this.boxes(marked < 0 ? [] : [marked], 8);
    this.dots.visible = crowded;
    if (crowded) {
      const side = (seen.length > 10 * MOST_OUTLINES ? 2 : 4) / view.zoom;
      const left = Math.floor(x0 / side), bottom = Math.ceil(y1 / side);
      const columns = Math.ceil(x1 / side) - left, rows = bottom - Math.floor(y0 / side);
      const image = ndarray(rows * columns, { dtype: "uint32", shape: [rows, columns] });
      for (const i of seen) {
        const column = Math.floor(x[i] / side) - left, row = Math.floor(y[i] / side) - (bottom - rows);
        const inside = column >= 0 && column < columns && row >= 0 && row < rows;
        if (inside) image[row * columns + column] = this.inks[label[i]];
      }
      const place = { x: [left * side], y: [(bottom - rows) * side], dw: [columns * side], dh: [rows * side] };
      this.dots.data_source.data = { image: [image], ...place };
    }
    return crowded;
  }

  boxes(chosen, padding) {
    const { pixel_x, pixel_y, w, h, angle, label } = this.scene, { zoom } = this.view;
    const side = (sides) => chosen.map((i) => (Math.max(sides[i] * zoom, SMALLEST_OUTLINE) + padding) / zoom);
    return {
      x: chosen.map((i) => pixel_x[i]), y: chosen.map((i) => pixel_y[i]), width: side(w), height: side(h),
      angle: chosen.map((i) => -angle[i]), colour: chosen.map((i) => this.colours[label[i]]),
    };
  }

  // The smallest wanted object under a point, else the nearest within a few screen pixels, else -1.
  objectAt(x, y, wanted) {
    const { pixel_x, pixel_y, w, h, angle } = this.scene;
    let best = -1, nearest = SMALLEST_OUTLINE / this.view.zoom, smallest = Infinity;
    for (let i = 0; i < w.length; i++) {
      const dx = x - pixel_x[i], dy = y - pixel_y[i], cos = Math.cos(angle[i]), sin = Math.sin(angle[i]);
      const gap = Math.max(Math.abs(dx * cos + dy * sin) - w[i] / 2, Math.abs(dy * cos - dx * sin) - h[i] / 2, 0);
      if ((gap < nearest || (gap === nearest && w[i] * h[i] < smallest)) && wanted(i)) {
        [best, nearest, smallest] = [i, gap, w[i] * h[i]];
      }
    }
    return best;
  }
}
