//===- SharedLibrary.cpp - Finding NVIDIA's libraries at run time ---------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runtime/Support.h"

#include <climits>
#include <cstdio>
#include <cstring>
#include <dlfcn.h>
#include <unistd.h>

using namespace normrt;

bool SharedLibrary::openIn(const char *toolkit, size_t length,
                           const char *const *names) {
  static constexpr const char *kDirectories[] = {"lib64", "lib"};
  for (; *names; ++names) {
    for (const char *directory : kDirectories) {
      char path[PATH_MAX];
      snprintf(path, sizeof(path), "%.*s/%s/%s", static_cast<int>(length),
               toolkit, directory, *names);
      handle = dlopen(path, RTLD_NOW);
      if (handle)
        return true;
    }
  }
  return false;
}

bool SharedLibrary::openBesidePtxas(const char *const *names) {
  for (const char *entry = secure_getenv("PATH"); entry && *entry;) {
    size_t length = strcspn(entry, ":");
    char ptxas[PATH_MAX], real[PATH_MAX];
    snprintf(ptxas, sizeof(ptxas), "%.*s/ptxas", static_cast<int>(length),
             entry);
    if (entry[0] == '/' && access(ptxas, X_OK) == 0 && realpath(ptxas, real)) {
      // <toolkit>/bin/ptxas
      *strrchr(real, '/') = '\0';
      const char *bin = strrchr(real, '/');
      return bin && openIn(real, bin - real, names);
    }
    entry += length + (entry[length] == ':');
  }
  return false;
}

bool SharedLibrary::openByName(const char *const *names, int mode) {
  for (; *names; ++names) {
    handle = dlopen(*names, mode);
    if (handle)
      return true;
  }
  return false;
}

bool SharedLibrary::open(const char *const *names) {
  const char *home = secure_getenv("CUDA_HOME");
  const char *usual = "/usr/local/cuda";
  return openByName(names, RTLD_NOW | RTLD_NOLOAD) ||
         (home && *home && openIn(home, strlen(home), names)) ||
         openByName(names, RTLD_NOW) || openBesidePtxas(names) ||
         openIn(usual, strlen(usual), names);
}

void *SharedLibrary::find(const char *symbol) {
  void *address = dlsym(handle, symbol);
  if (!address && !missing)
    missing = symbol;
  return address;
}

bool SharedLibrary::isLoaded(const char *name) {
  void *library = dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
  if (library)
    dlclose(library);
  return library;
}
