// Signal-safe.
#ifndef UNSPOOL_CRASH_HANDLER_DESCRIPTORS_H_
#define UNSPOOL_CRASH_HANDLER_DESCRIPTORS_H_

namespace unspool::crash {

// Sees to it that this thread can open a few files, even if the process has
// used up its descriptors. Only for a dying process. `kept` stays open.
void MakeDescriptorsFree(int kept);

}  // namespace unspool::crash

#endif  // UNSPOOL_CRASH_HANDLER_DESCRIPTORS_H_
