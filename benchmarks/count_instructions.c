// A qemu plugin for neon.py. Each time that the emulated program calls getppid, it writes to descriptor 99
// how many instructions have run so far. Debian has no header for plugins, so their functions are declared here.
#include <stdint.h>
#include <stdio.h>

enum { kGetppid = 173, kReport = 99 };

void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*)(uint64_t, void*));
void qemu_plugin_register_vcpu_tb_exec_cb(void* block, void (*)(unsigned, void*), int flags, void* data);
void qemu_plugin_register_vcpu_syscall_ret_cb(uint64_t id, void (*)(uint64_t, unsigned, int64_t, int64_t));
size_t qemu_plugin_tb_n_insns(const void* block);

int qemu_plugin_version = 1;
static _Thread_local uint64_t count;

static void on_run(unsigned core, void* size) { count += (uintptr_t)size; }

static void on_translation(uint64_t id, void* block) {
  qemu_plugin_register_vcpu_tb_exec_cb(block, on_run, 0, (void*)qemu_plugin_tb_n_insns(block));
}

static void on_return(uint64_t id, unsigned core, int64_t call, int64_t result) {
  if (call == kGetppid) dprintf(kReport, "%ju\n", (uintmax_t)count);
}

int qemu_plugin_install(uint64_t id, const void* info, int argc, char** argv) {
  qemu_plugin_register_vcpu_tb_trans_cb(id, on_translation);
  qemu_plugin_register_vcpu_syscall_ret_cb(id, on_return);
  return 0;
}
