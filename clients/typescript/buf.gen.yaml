version: v2
clean: true
inputs:
  - directory: ../../proto
plugins:
  - local: node_modules/.bin/protoc-gen-ts_proto
    out: src/gen
    opt:
      - outputServices=none
      - esModuleInterop=true
      - importSuffix=.js
      - stringEnums=true
      - removeEnumPrefix=true
      - useExactTypes=false
      - exportCommonSymbols=false
      - annotateFilesWithVersion=false
