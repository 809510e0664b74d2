import js from "@eslint/js";

const writesMarkup = ["innerHTML", "outerHTML", "insertAdjacentHTML"];

export default [
  js.configs.recommended,
  {
    rules: {
      // tsc knows the browser's globals, and reports any other undefined name.
      "no-undef": "off",
      eqeqeq: "error",
      "prefer-const": "error",
      "no-restricted-properties": ["error", ...writesMarkup.map((property) => ({ property }))],
    },
  },
];
