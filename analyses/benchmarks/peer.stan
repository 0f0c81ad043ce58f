// Delta or Decay on offers of two, under bayesrl's default hierarchy.
data {
  int N;
  int T;
  array[N, T] int chosen;
  array[N, T] int other;
  array[N, T] real reward;
  array[N, T] int feedback;
  int decays;
  real start;
}
parameters {
  vector[2] mu;
  vector<lower=0>[2] sigma;
  array[2] vector[N] z;
}
model {
  vector[N] rate = Phi(z[1]);
  vector[N] theta = 3 ^ (5 * Phi(z[2])) - 1;
  mu ~ std_normal();
  sigma ~ std_normal();
  for (p in 1:2) {
    z[p] ~ normal(mu[p], sigma[p]);
  }
  for (s in 1:N) {
    array[4] real value = rep_array(start, 4);
    vector[T] gap;
    for (t in 1:T) {
      int j = chosen[s, t];
      gap[t] = value[j] - value[other[s, t]];
      if (feedback[s, t] && decays) {
        for (k in 1:4) {
          value[k] *= rate[s];
        }
        value[j] += reward[s, t];
      } else if (feedback[s, t]) {
        value[j] = fma(rate[s], reward[s, t] - value[j], value[j]);
      }
    }
    1 ~ bernoulli_logit(theta[s] * gap);
  }
}
