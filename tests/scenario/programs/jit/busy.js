// Spends its time in spin, under outer.
function spin(x) {
  for (let i = 0; i < 100000; i++) x = (x * 31 + i) | 0;
  return x;
}
function outer(x) {
  return spin(x) + 1;
}
const start = process.cpuUsage().user;
for (let x = 0; process.cpuUsage().user - start < 400000; ) x = outer(x);
console.log(process.pid);
