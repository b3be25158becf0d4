/* For a library that has no code of its own. CMake and GNU ld both want a
 * source. */
typedef int UnspoolNothing;
