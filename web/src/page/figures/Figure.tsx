/** Figures with their captions and download buttons. */

import type { ComponentChildren } from "preact";
import { useContext, useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { downloadFile, formatFileStem } from "../download";
import { SubjectContext } from "../layout/Page";
import type { PrerenderedFigure } from "../payload";
import { convertSvgToPng, formatSvgUrl, readSvgSize } from "./image";

const MIN_PLOT_WIDTH = 300;
/** The width of a saved plot, independent of the viewport. */
const FULL_PLOT_WIDTH = 680;

type PlotFunction = (width: number) => SVGSVGElement;

/** The result of `drawPlot` at the width of its container. */
export function ResponsivePlot({ drawPlot }: { drawPlot: PlotFunction }) {
  const containerRef = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const container = containerRef.current as HTMLDivElement;
    let drawnWidth = 0;
    function updatePlot(): void {
      const width = Math.max(MIN_PLOT_WIDTH, Math.min(container.clientWidth, FULL_PLOT_WIDTH));
      if (width !== drawnWidth) container.replaceChildren(drawPlot(width));
      drawnWidth = width;
    }
    updatePlot();
    // A redraw resizes the container, which is an error within the observer's own callback.
    const observer = new ResizeObserver(() => requestAnimationFrame(updatePlot));
    observer.observe(container);
    return () => observer.disconnect();
  }, [drawPlot]);
  return <div class="plot" ref={containerRef} />;
}

interface FigureProps {
  title: string;
  caption: string;
  getSvgSource(): string;
  children: ComponentChildren;
}

function Figure({ title, caption, getSvgSource, children }: FigureProps) {
  const fileStem = formatFileStem(useContext(SubjectContext), title);
  const saveSvg = () => downloadFile(`${fileStem}.svg`, new Blob([getSvgSource()], { type: "image/svg+xml" }));
  const savePng = async () => downloadFile(`${fileStem}.png`, await convertSvgToPng(getSvgSource()));
  return (
    <figure>
      {children}
      <figcaption>
        {caption}
        <div class="tools">
          <button type="button" onClick={saveSvg}>
            Save SVG
          </button>
          <button type="button" onClick={savePng}>
            Save PNG
          </button>
        </div>
      </figcaption>
    </figure>
  );
}

export function DrawnFigure({ title, caption, drawPlot }: { title: string; caption: string; drawPlot: PlotFunction }) {
  return (
    <Figure
      title={title}
      caption={caption}
      getSvgSource={() => new XMLSerializer().serializeToString(drawPlot(FULL_PLOT_WIDTH))}
    >
      <ResponsivePlot drawPlot={drawPlot} />
    </Figure>
  );
}

export function ImageFigure({ title, caption, svg }: PrerenderedFigure) {
  const url = useMemo(() => formatSvgUrl(svg), [svg]);
  // With its size declared, the image does not move a restored scroll position when it loads.
  return (
    <Figure title={title} caption={caption} getSvgSource={() => svg}>
      <img src={url} alt={title} {...readSvgSize(svg)} />
    </Figure>
  );
}
