// The plots, in Bokeh. Each exists only while it is near the screen, so a long page stays light.
"use strict";

const PANEL = { width: 520, fit: 225, residual: 125, left: 62 };
const BANDS_IN_LEGEND = 14;
const drawn = new Map();

Bokeh.logger.set_level("warn");

function unpack(text, offset = 0) {
  const bytes = Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
  return Array.from(new Float32Array(bytes.buffer), (value) => value + offset);
}

function panel(data, times, [low, high], height, label) {
  const figure = Bokeh.Plotting.figure({
    width: PANEL.width,
    height,
    min_border_left: PANEL.left,
    x_range: times,
    y_range: data.isMag ? [high, low] : [low, high],
    y_axis_label: label,
    tools: "box_zoom",
    toolbar_location: null,
  });
  figure.grid.visible = false;
  figure.axis.axis_label_text_font_style = "normal";
  figure.xaxis.formatter = new Bokeh.BasicTickFormatter({ use_scientific: false });
  if (data.anomaly !== null) {
    const style = { line_color: "crimson", line_dash: "dashed" };
    figure.add_layout(new Bokeh.Span({ location: data.anomaly, dimension: "height", ...style }));
  }
  return figure;
}

function drawPoints(figure, series, x, y, error) {
  const color = series.colour;
  const [y0, y1] = [-1, 1].map((sign) => y.map((value, i) => value + sign * error[i]));
  figure.segment({ x0: x, x1: x, y0, y1, color, alpha: 0.3 });
  figure.scatter({ x, y, size: 4, fill_color: color, line_color: null });
  // An outlier beyond the axis is marked at its edge.
  const inset = 0.06 * (figure.y_range.max - figure.y_range.min);
  const [min, max] = [figure.y_range.min + inset, figure.y_range.max - inset];
  const marks = {
    x: series.outliers.map((i) => x[i]),
    y: series.outliers.map((i) => Math.min(Math.max(y[i], min), max)),
  };
  figure.scatter({ ...marks, marker: "x", size: 10, color: "black" });
}

function drawFit(figure, series, data) {
  const x = unpack(series.fitTime, data.origin);
  const [y, y1, y2] = series.fit.map((curve) => unpack(curve, series.level));
  const color = data.series.length > 1 ? series.colour : "black";
  figure.varea({ x, y1, y2, fill_color: color, fill_alpha: 0.15 });
  figure.line({ x, y, color });
}

// A view's fit over its residuals. They share their times, and so zoom together.
function drawView(data, view) {
  const times = new Bokeh.Range1d({ start: view.time[0], end: view.time[1] });
  const top = panel(data, times, view.value, PANEL.fit, data.isMag ? "magnitude" : "flux");
  const bottom = panel(data, times, view.residual, PANEL.residual, "residual");
  top.xaxis.major_label_text_font_size = "0px";
  bottom.xaxis.axis_label = data.timeLabel;
  bottom.yaxis.ticker = new Bokeh.BasicTicker({ desired_num_ticks: 3 });
  bottom.add_layout(new Bokeh.Span({ location: 0, dimension: "width" }));
  for (const series of data.series) {
    const [time, error] = [unpack(series.time, data.origin), unpack(series.error)];
    drawPoints(top, series, time, unpack(series.value, series.level), error);
    drawPoints(bottom, series, time, unpack(series.residual), error);
    drawFit(top, series, data);
  }
  return [top, bottom];
}

function writeLegend(legend, data) {
  legend.replaceChildren();
  for (const { name, colour } of data.series.filter((own) => own.name).slice(0, BANDS_IN_LEGEND)) {
    const entry = legend.appendChild(document.createElement("span"));
    entry.textContent = `\u25cf\u00a0${name} `;
    entry.style.color = colour;
  }
  if (data.omitted > 0) {
    legend.append(`${data.omitted} points far from the peak are fitted but not drawn.`);
  }
}

function draw(element) {
  const data = JSON.parse(element.nextElementSibling.textContent);
  const views = data.views.map((view) => drawView(data, view));
  const columns = views.map((children) => new Bokeh.Column({ children }));
  const shown = Bokeh.Plotting.show(new Bokeh.Row({ children: columns }), element);
  drawn.set(element, { figures: views.flat(), shown });
  writeLegend(element.parentElement.querySelector(".legend"), data);
}

async function erase(element) {
  const { shown } = drawn.get(element);
  drawn.delete(element);
  const owner = (await shown).model.document;
  owner.clear();
  Bokeh.documents.splice(Bokeh.documents.indexOf(owner), 1);
}

const watcher = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) {
      if (isIntersecting !== drawn.has(target)) {
        (isIntersecting ? draw : erase)(target);
      }
    }
  },
  { rootMargin: "400px" },
);

for (const element of document.querySelectorAll(".plot")) {
  watcher.observe(element);
  element.addEventListener("dblclick", () => {
    for (const figure of drawn.get(element)?.figures ?? []) {
      figure.reset.emit();
    }
  });
}
