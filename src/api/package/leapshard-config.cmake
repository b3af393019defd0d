# Gives the target leapshard::leapshard, which brings MPI with it.
include(CMakeFindDependencyMacro)

if(NOT TARGET leapshard::leapshard)
  get_property(_leapshard_languages GLOBAL PROPERTY ENABLED_LANGUAGES)
  list(FILTER _leapshard_languages INCLUDE REGEX "^(C|CXX)$")
  find_dependency(MPI COMPONENTS ${_leapshard_languages})
  include(${CMAKE_CURRENT_LIST_DIR}/leapshard-targets.cmake)
  list(TRANSFORM _leapshard_languages PREPEND MPI::MPI_)
  set_property(TARGET leapshard::leapshard APPEND
               PROPERTY INTERFACE_LINK_LIBRARIES ${_leapshard_languages})
  unset(_leapshard_languages)
endif()
