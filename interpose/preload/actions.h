// The signal actions that the program has asked for, where the kernel has ours
// in their place. Signal-safe.
//
// Each hook lets libc make the change, and then looks at what the kernel has.
// So other libraries' hooks see the program's own request.
#ifndef UNSPOOL_INTERPOSE_PRELOAD_ACTIONS_H_
#define UNSPOOL_INTERPOSE_PRELOAD_ACTIONS_H_

#include "base/os/signals.h"

namespace unspool::preload {

// Call it once the crash handler is installed, if there is to be one.
// `inherited` has the crash signals that were ignored before that.
void TakeOverActions(SignalMask inherited);

void RestoreProgramsActions();

// Whether our handler for the program's action starts on the alternate stack,
// with all signals blocked.
bool StartsOnOurStack(int signal, const Action& action);

// Whether Go has installed its handlers.
bool HasGoRuntime();

// What the kernel would have without us. Only while it has our handler.
Action ProgramsAction(int signal);

// As SA_RESETHAND does.
void ResetAction(int signal);

// Gives the kernel the crash handler, or SIG_DFL if the signal gets no report.
// Returns that handler, or null.
Handler InstallDefault(int signal);

// Lets the kernel ignore the crash signals that the program ignores, for a new
// program to inherit. Returns those, for HideIgnoredSignals.
SignalMask RevealIgnoredSignals();
void HideIgnoredSignals(SignalMask signals);

// For the raw system call, whose arguments these are.
int64_t ChangeRawAction(int signal, const Action* action, Action* old,
                        size_t mask_size);

}  // namespace unspool::preload

#endif  // UNSPOOL_INTERPOSE_PRELOAD_ACTIONS_H_
