/* What this process may use of the machine, within the limits of its container or job. */
#pragma once

int gm_usable_cores(void);
int gm_cores_of_parent(void);
/* The number of the lowest core that it may run on. */
int gm_first_usable_core(void);
/* Of one core's second cache; 0 if that is unknown. */
long gm_cache_bytes(void);
/* Bytes that can be taken without swapping or being killed. */
double gm_usable_memory(void);
/* The same for all of the machine's processes together. */
double gm_machine_memory(void);
/* Bytes that can be taken beyond what this process, and the others in its container or job, hold now. */
double gm_spare_memory(void);
