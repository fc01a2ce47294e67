const PATHS = {
  check: "M4 10.5l4 4 8-9",
  cross: "M5 5l10 10M15 5L5 15",
  edit: "M3.5 16.5l1-4 9-9 3 3-9 9zM12 5l3 3",
  save: "M5 3h10v14l-5-4-5 4z",
  download: "M10 3v10M6 9.5l4 4 4-4M4 17h12",
  file: "M5 2.5h6l4 4v11H5zM11 2.5v4h4",
  folder: "M2.5 4.5h5l2 2h8v9.5h-15z",
  plus: "M10 4v12M4 10h12",
  replay: "M4 10a6 6 0 1 0 2-4.5M5.5 2v4h4",
  link: "M8.5 11.5l3-3M9 6l1.5-1.5a3.5 3.5 0 0 1 5 5L14 11M11 14l-1.5 1.5a3.5 3.5 0 0 1-5-5L6 9",
  steps: "M8 5h9M8 10h9M8 15h9M3.5 5h.5M3.5 10h.5M3.5 15h.5",
  sun: "M10 6.5a3.5 3.5 0 1 0 0 7 3.5 3.5 0 0 0 0-7M10 2v1M10 17v1M2 10h1M17 10h1M4.3 4.3l.8.8M14.9 14.9l.8.8M4.3 15.7l.8-.8M14.9 5.1l.8-.8",
  moon: "M16.5 12A7 7 0 0 1 8 3.5a7 7 0 1 0 8.5 8.5z",
};

export const Icon = ({ name }: { name: keyof typeof PATHS }) => (
  <svg class="icon" viewBox="0 0 20 20" aria-hidden="true">
    <path d={PATHS[name]} />
  </svg>
);
