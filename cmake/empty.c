/* CMake wants a source for each target, even one that is made of archives. */
typedef int UnspoolNothing;
