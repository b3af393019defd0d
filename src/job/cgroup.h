/* The limits that Linux's control groups put on this process. Local. */
#ifndef LEAP_JOB_CGROUP_H
#define LEAP_JOB_CGROUP_H

#define LEAP_OWN_CONTROL_GROUPS "/proc/self/cgroup", "/sys/fs/cgroup"

/* The tightest limit, in cores or in bytes, on the control groups that the file lists in the form
 * of /proc/self/cgroup, under the given mount point. Infinite if there is none. */
double leap_cores_limit(const char *membership_path, const char *mount_path);
double leap_memory_limit(const char *membership_path, const char *mount_path);

#endif
