import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import uPlot from "uplot";
import { isDark } from "../../shell/theme";
import { Grid, More } from "../../ui/parts";

interface Series {
  name: string;
  values: (number | null)[];
  /** One of the stylesheet's `--chart-N`. By default, by its place. */
  colour?: number;
}

interface Props {
  title: string;
  /** What the horizontal axis counts, and its points. */
  across: string;
  labels: string[];
  series: Series[];
  format(value: number): string;
  /** Bars are stacked. A `share` is a line from 0 to 1. */
  kind: "bars" | "counts" | "share";
  children?: ComponentChildren;
}

const HEIGHT = 200;
const COLOURS = 6;
const WHOLE = [1, 10, 100, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9].flatMap((ten) => [
  ten,
  2 * ten,
  5 * ten,
]);
const colourOf = ({ colour }: Series, place: number) => colour ?? (place % COLOURS) + 1;

function draw(place: HTMLElement, props: Props, onPoint: (index?: number) => void) {
  const { labels, series, kind, format } = props;
  // A canvas knows no variables, so the element resolves them.
  const resolved = (name: string) => {
    place.style.color = `var(--${name})`;
    return getComputedStyle(place).color;
  };
  const isLine = kind === "share";
  const layers = series.map((one, index) => ({
    colour: resolved(`chart-${colourOf(one, index)}`),
    values: isLine
      ? one.values
      : labels.map((_, x) =>
          series.slice(0, index + 1).reduce((sum, { values }) => sum + (values[x] ?? 0), 0),
        ),
  }));
  // Each bar stands on the axis, and the lower ones are drawn over it.
  if (!isLine) layers.reverse();
  const axis = {
    stroke: resolved("quiet"),
    font: `11px ${getComputedStyle(place).fontFamily}`,
    ticks: { show: false },
  };
  const options: uPlot.Options = {
    width: place.clientWidth,
    height: HEIGHT,
    padding: [10, 16, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false, y: false }, points: { show: false } },
    scales: {
      x: { time: false, range: [-0.5, labels.length - 0.5] },
      y: { range: (_, __, most) => (isLine ? [0, 1] : [0, most * 1.1 || 1]) },
    },
    axes: [
      {
        ...axis,
        size: 28,
        space: 64,
        incrs: WHOLE,
        grid: { show: false },
        values: (_, xs) => xs.map((x) => labels[x] ?? ""),
      },
      {
        ...axis,
        size: 62,
        space: 36,
        ...(kind === "counts" && { incrs: WHOLE }),
        grid: { stroke: resolved("line"), width: 1 },
        values: (_, ys) => ys.map(format),
      },
    ],
    series: [
      {},
      ...layers.map(({ colour }, index) =>
        isLine
          ? {
              stroke: colour,
              width: 2,
              spanGaps: true,
              // Shares often meet, at 100% above all, and one line must not hide another.
              dash: index > 0 ? [5 * devicePixelRatio, (3 + 2 * index) * devicePixelRatio] : [],
              points: { show: true, size: Math.max(4, 9 - 4 * index), width: 0, fill: colour },
            }
          : {
              fill: colour,
              width: 0,
              paths: uPlot.paths.bars?.({ size: [0.7, 44] }),
              points: { show: false },
            },
      ),
    ],
    hooks: { setCursor: [({ cursor }) => onPoint(cursor.idx ?? undefined)] },
  };
  return new uPlot(
    options,
    [labels.map((_, x) => x), ...layers.map(({ values }) => values)],
    place,
  );
}

/** Its figures are also a table, for those who cannot see or point at it. */
export function Chart(props: Props) {
  const { title, labels, series, format } = props;
  const place = useRef<HTMLDivElement>(null);
  const [point, setPoint] = useState<number>();
  useLayoutEffect(() => {
    const element = place.current;
    if (!element) return;
    const plot = draw(element, props, setPoint);
    const watcher = new ResizeObserver(() =>
      plot.setSize({ width: element.clientWidth, height: HEIGHT }),
    );
    watcher.observe(element);
    return () => {
      watcher.disconnect();
      plot.destroy();
    };
  }, [labels, series, isDark.value]);
  const at = ({ values }: Series, x: number) => {
    const value = values[x];
    return value == null ? "–" : format(value);
  };
  return (
    <section class="card padded stack tight chart">
      <div class="row">
        <h2 class="grow">{title}</h2>
        {point !== undefined && <span class="quiet small">{labels[point]}</span>}
        {props.children}
      </div>
      <div
        ref={place}
        class="canvas"
        role="img"
        aria-label={`${title}, as a chart. Its figures follow.`}
      />
      <ul class="row loose bare legend small">
        {series.map((one, index) => (
          <li key={one.name}>
            <i style={{ background: `var(--chart-${colourOf(one, index)})` }} /> {one.name}{" "}
            {point !== undefined && <strong>{at(one, point)}</strong>}
          </li>
        ))}
      </ul>
      <div class="small">
        <More summary="Figures">
          <Grid
            label={title}
            head={[props.across, ...series.map(({ name }) => name)]}
            rows={labels.flatMap((label, x) =>
              series.some(({ values }) => values[x] != null)
                ? [[label, ...series.map((one) => at(one, x))]]
                : [],
            )}
          />
        </More>
      </div>
    </section>
  );
}
