declare module "*.csv" {
  const text: string;
  export default text;
}

declare module "prismjs/components/prism-core" {
  import Prism from "prismjs";
  export default Prism;
}
