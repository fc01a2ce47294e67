import { useLayoutEffect, useRef } from "preact/hooks";
import temml from "temml";

/** Temml builds MathML elements, and without `trust` none that links or loads. */
export function Formula({ latex, text }: { latex: string; text: string }) {
  const place = useRef<HTMLSpanElement>(null);
  useLayoutEffect(() => {
    if (!place.current) return;
    try {
      temml.render(`\\displaystyle ${latex}`, place.current, {
        throwOnError: true,
        maxSize: [5, 80],
      });
    } catch {
      place.current.textContent = text;
    }
  }, [latex, text]);
  return <span ref={place} class="formula" />;
}
