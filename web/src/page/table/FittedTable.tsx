/** A table that uses the first layout in which it fits its container, so that no column is clipped. */

import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

/** `page.css` defines these. In the last, each row is a card whose cells wrap. */
const LAYOUTS = ["regular", "compact", "cards"];

function selectLayout(container: HTMLElement): void {
  for (const layout of LAYOUTS) {
    container.dataset.layout = layout;
    if (container.scrollWidth <= container.clientWidth) return;
  }
}

export function FittedTable({ title, children }: { title: string; children: ComponentChildren }) {
  const containerRef = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const updateLayout = () => selectLayout(containerRef.current as HTMLElement);
    updateLayout();
    addEventListener("resize", updateLayout);
    return () => removeEventListener("resize", updateLayout);
  });
  return (
    <div class="table-container" ref={containerRef}>
      <table aria-label={title}>{children}</table>
    </div>
  );
}
