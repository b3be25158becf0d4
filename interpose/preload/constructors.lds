/* Takes the constructors out of .init_array; see start.cc. */
SECTIONS {
  .unspool_constructors : ALIGN(8) {
    HIDDEN(unspool_constructors = .);
    KEEP(*(SORT_BY_INIT_PRIORITY(.init_array.*)))
    KEEP(*(.init_array))
    HIDDEN(unspool_constructors_end = .);
  }
}
INSERT BEFORE .data.rel.ro;
