/* The files that reading data may open. Local. */
#ifndef LEAP_IO_DATA_LINKS_H
#define LEAP_IO_DATA_LINKS_H

typedef void leap_file_visit(void *context, const char *path);

/* Visits the file that a path of data names and, if that is HDF5, those that hold its datasets'
 * values or lie on the way to them. A file may come more than once. A pipe is left unread. */
void leap_data_list_files(const char *path, leap_file_visit *visit, void *context);

#endif
