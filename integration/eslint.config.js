// Paths are relative to the repository's root, where `make lint` runs.
import js from '@eslint/js';
import globals from 'globals';

const shipped = ['sdk/js/src/**', 'plugins/sig-console/static/**'];

export default [
  { ignores: ['bin/', 'dist/', 'plugins/sig-console/static/vendor/'] },
  js.configs.recommended,
  {
    linterOptions: { reportUnusedDisableDirectives: 'error' },
    rules: {
      eqeqeq: 'error',
      'no-eval': 'error',
      'no-var': 'error',
      'prefer-const': 'error',
      'no-restricted-properties': [
        'error',
        ...['innerHTML', 'outerHTML', 'insertAdjacentHTML'].map((property) => ({ property, message: "Users' text must stay text." })),
      ],
    },
  },
  { ignores: shipped, languageOptions: { globals: globals.node } },
  { files: ['sdk/js/src/**'], languageOptions: { globals: globals['shared-node-browser'] } },
  { files: ['plugins/sig-console/static/**', 'integration/console/**', 'integration/bench/console.js'], languageOptions: { globals: globals.browser } },
];
