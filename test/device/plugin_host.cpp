// A program that does not link gpuctx. Its two plug-ins must find one context, also after the first is
// closed. usage: plugin-host PLUGIN PLUGIN

#include <dlfcn.h>
#include <cstdio>

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const void* context = nullptr;
  for (int i = 1; i <= 2; ++i) {
    void* plugin = dlopen(argv[i], RTLD_NOW | RTLD_LOCAL);
    if (!plugin) return std::puts(dlerror()), 2;
    int threads = 32 * i;
    const void* found = reinterpret_cast<const void* (*)(int*)>(dlsym(plugin, "exchangeBlockSize"))(&threads);
    if (i == 2 && (found != context || threads != 32))
      return std::puts("the plug-ins have a context each"), 1;
    context = found;
    dlclose(plugin);
  }
}
