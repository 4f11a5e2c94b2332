#pragma once

namespace q8c {

/// A number that changes in the child of each fork(). Threads and devices that were started under
/// another are gone, and can be neither used nor shut down.
unsigned forkGeneration();

}  // namespace q8c
