/* The limits that Linux's control groups put on this process. Local. */
#ifndef LEAP_RESOURCES_CGROUP_H
#define LEAP_RESOURCES_CGROUP_H

#define LEAP_OWN_CGROUPS "/proc/self/cgroup", "/sys/fs/cgroup"

/* The tightest limit, in cores or in bytes, on the control groups that the file lists in the form
 * of /proc/self/cgroup, under the given mount point. Infinite if there is none. */
double leap_cgroup_limit_cores(const char *membership_path, const char *mount_path);
double leap_cgroup_limit_bytes(const char *membership_path, const char *mount_path);

#endif
